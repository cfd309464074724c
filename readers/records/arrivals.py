"""What the samples themselves say of a record: when waves arrive, and what is no sensor's trace.

Traces are (channel, sample), with NaN where a sample is unknown.
"""

import numpy as np

_IN_PHASE = 0.6  # correlation of a ring's channels with their median
_STRAIGHT = 0.95  # correlation of lag with distance, along a line
_LEAST_MOVEOUT = 0.05  # periods, from one end of a line to the other
_WEAK = 0.1  # of the weakest live channel on a ring
_MOST_COMPARED = 20_000  # samples


def centred(traces: np.ndarray) -> np.ndarray:
    """`traces` less their means, with 0 for unknown samples."""
    known = np.isfinite(traces)
    means = np.nansum(traces, axis=-1, keepdims=True) / known.sum(axis=-1, keepdims=True).clip(1)
    return np.where(known, traces - means, 0)


def strengths(traces: np.ndarray) -> np.ndarray:
    """Each trace's standard deviation, which is exactly 0 if it is constant or unknown."""
    varies = np.fmax.reduce(traces, axis=-1) > np.fmin.reduce(traces, axis=-1)
    return centred(traces).std(axis=-1) * varies


def first_arrival(trace: np.ndarray) -> int:
    """The index at which one trace stops being quiet, or 0 if it never was.

    It is the least of Akaike's criterion for two stretches of different variance, up to the peak.
    """
    swing = centred(trace)
    head = swing[: np.abs(swing).argmax() + 1]
    if len(head) < 8:
        return 0
    head = head - head[0]
    before = np.arange(1, len(head))
    after = len(head) - before
    sums = head.cumsum()
    squares = (head**2).cumsum()
    early = squares[:-1] / before - (sums[:-1] / before) ** 2
    late = (squares[-1] - squares[:-1]) / after - ((sums[-1] - sums[:-1]) / after) ** 2
    floor = 1e-5 * head.var() + 1e-300  # or a simulation's rounding errors would count as a wave
    criterion = before * np.log(early.clip(floor)) + after * np.log(late.clip(floor))
    best = 3 + int(criterion[3:-3].argmin())
    return best if early[best] < late[best] / 4 else 0


def main_arrival(trace: np.ndarray) -> int:
    """The index at which one trace first reaches half of its peak."""
    swing = np.abs(centred(trace))
    return int((swing >= swing.max() / 2).argmax())


def is_ramp(trace: np.ndarray) -> bool:
    """Whether it is a clock or a counter, even one that wraps round."""
    steps = np.diff(trace[np.isfinite(trace)])
    against, along = sorted([(steps < 0).sum(), (steps > 0).sum()])
    return bool(along > 0.02 * len(steps) and against < min(0.01 * len(steps), 0.1 * along))


def is_pulse(trace: np.ndarray) -> bool:
    """Whether it is a trigger's step or pulse: it leaves its level in one direction, abruptly."""
    known = trace[np.isfinite(trace)]
    if len(known) < 20:
        return False
    swing = known - np.quantile(known, 0.5, method="nearest")
    lesser, greater = sorted([swing.max(), -swing.min()])
    between = (np.abs(swing) > 0.1 * greater) & (np.abs(swing) < 0.9 * greater)
    return bool(lesser < 0.08 * greater and between.mean() < 0.05)


def silent(traces: np.ndarray) -> np.ndarray:
    """Which traces are constant, or far weaker than a set of three or more of like strength."""
    sizes = strengths(traces)
    loud = sizes > sizes.max() / 4
    stand_apart = loud.sum() >= 3 and (sizes[~loud] < _WEAK * sizes[loud].min()).all()
    return ~loud if stand_apart else sizes == 0


def are_equidistant(traces: np.ndarray, distances: np.ndarray) -> bool:
    """Whether live `traces` move together, as on a ring, with no lag that follows `distances`."""
    swing = centred(traces)
    first = max(0, int((swing**2).sum(axis=0).argmax()) - _MOST_COMPARED // 2)
    swing = swing[:, first : first + _MOST_COMPARED]
    swing /= np.linalg.norm(swing, axis=1, keepdims=True).clip(1e-300)
    typical = np.median(swing, axis=0)
    if np.median(swing @ typical) <= _IN_PHASE * np.linalg.norm(typical):
        return False
    cross = np.fft.rfft(swing) * np.fft.rfft(typical).conj()
    lags = -np.angle(cross.sum(axis=1)) / (2 * np.pi)  # periods of the main wave
    if np.ptp(lags) < _LEAST_MOVEOUT or not np.ptp(distances):
        return True
    return bool(abs(np.corrcoef(lags, distances)[0, 1]) < _STRAIGHT)
