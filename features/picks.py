"""The paper's four features: the amplitude and time of a trace's first trough and second peak."""

import numpy as np

FEATURES = "trough_amplitude", "trough_time", "peak_amplitude", "peak_time"
# The paper's table of sets is lost; these follow from its discussion of them.
FEATURE_SETS = {"A": [0, 1, 2, 3], "B": [2, 3], "C": [0, 1], "D": [0, 2], "E": [1, 3]}

_ONSET = 0.05  # of a trace's largest value; smaller ripples before the first arrival are not peaks


def _next_crest(traces: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The first local maximum from sample `after` on, or the last sample if there is none."""
    crests = np.ones(traces.shape, bool)
    crests[..., 0] = False
    crests[..., 1:-1] = (traces[..., 1:-1] > traces[..., :-2]) & (
        traces[..., 1:-1] >= traces[..., 2:]
    )
    return (crests & (np.arange(traces.shape[-1]) >= after[..., None])).argmax(axis=-1)


def _between_samples(traces: np.ndarray, time: np.ndarray, index: np.ndarray) -> list[np.ndarray]:
    """Amplitude and time of the turning point of the parabola through the samples round `index`."""
    inner = index.clip(1, len(time) - 2)
    around = np.take_along_axis(traces, inner[..., None] + [-1, 0, 1], axis=-1).astype(float)
    before, at, after = np.moveaxis(around, -1, 0)
    slope, bend = (after - before) / 2, before - 2 * at + after
    turning = (at - before) * (after - at) < 0
    shift = np.divide(-slope, bend, out=np.zeros_like(bend), where=turning)
    shift = np.where(inner == index, shift, index - inner)
    return [at + shift * (slope + shift * bend / 2), time[inner] + shift * (time[1] - time[0])]


def pick(traces: np.ndarray, time: np.ndarray) -> np.ndarray:
    """FEATURES (..., 4) of radial `traces` (..., sample), in their unit and in s.

    The first peak is the direct P wave. The trough and the peak are the two turning points that
    follow it. A pick that the record ends before is put at its last sample.
    """
    onset = (traces > _ONSET * np.abs(traces).max(axis=-1, keepdims=True)).argmax(axis=-1)
    trough = _next_crest(-traces, _next_crest(traces, onset))
    peak = _next_crest(traces, trough)
    return np.stack(
        _between_samples(traces, time, trough) + _between_samples(traces, time, peak), -1
    )


def pick_difference(
    traces: np.ndarray, intact: np.ndarray, time: np.ndarray, until: float
) -> np.ndarray:
    """Our variant of `pick`: the extremes of `traces - intact` before `until` (s)."""
    window = slice(max(3, np.searchsorted(time, until)))
    change, time = (traces - intact)[..., window], time[window]
    trough, peak = change.argmin(axis=-1), change.argmax(axis=-1)
    return np.stack(
        _between_samples(change, time, trough) + _between_samples(change, time, peak), -1
    )
