"""Repeated blows as one record with less noise."""

from typing import NamedTuple

import numpy as np

from karstwave.features.conditioning import bridged, resample

LEAST_LIKENESS = 0.6  # the correlation with the typical blow, below which a blow is left out

_MOST_LAG = 0.25  # of the record
_MOST_TRIED = 9  # blows, as the typical one


class Stack(NamedTuple):
    traces: np.ndarray  # (channel, sample)
    lags: np.ndarray  # (blow,): samples by which each is later than the median one
    used: np.ndarray  # (blow,), bool


def _lags(
    spectra: np.ndarray, reference: np.ndarray, samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each blow's lag behind `reference`, between samples, and its correlation at that lag."""
    most = max(2, round(_MOST_LAG * samples))
    correlation = np.fft.irfft((spectra * reference.conj()).sum(axis=1))[
        :, np.arange(-most, most + 1)
    ]
    peak = correlation[:, 1:-1].argmax(axis=1)
    before, at, after = np.take_along_axis(correlation, peak[:, None] + np.arange(3), axis=1).T
    bend = np.minimum(before - 2 * at + after, -1e-12)
    return peak + 1 - most + ((before - after) / (2 * bend)).clip(-1, 1), at


def stack(blows: np.ndarray) -> Stack:
    """Align `blows` (blow, channel, sample), bring them to one strength, and average them.

    NaN marks an unknown sample. The stack keeps the median blow's trigger and strength.
    """
    samples = blows.shape[-1]
    filled = np.apply_along_axis(bridged, -1, blows)
    means = filled.mean(axis=-1, keepdims=True)
    sizes = np.linalg.norm(filled - means, axis=(1, 2)).clip(1e-300)
    spectra = np.fft.rfft((filled - means) / sizes[:, None, None], 2 * samples)
    tried = [_lags(spectra, one, samples) for one in spectra[:_MOST_TRIED]]
    lags, likeness = max(tried, key=lambda result: result[1].sum())
    used = (likeness >= LEAST_LIKENESS) | (likeness == likeness.max())
    lags -= np.median(lags[used])

    steps = np.arange(samples)
    aligned = np.ma.masked_invalid(
        [
            [resample(trace, 0, 1, steps + lag) for trace in blow]
            for blow, lag in zip((blows - means)[used], lags[used], strict=True)
        ]
    )
    # A blow's strength is judged channel by channel, so that a dead one does not count against it.
    strengths = aligned.std(axis=-1)
    usual = np.ma.median(strengths, axis=0)
    gains = np.ma.median(np.ma.masked_equal(strengths, 0) / usual, axis=1).filled(1)
    alive = (strengths > 0.2 * gains[:, None] * strengths.max(axis=0) / gains.max()).filled(False)
    # Where noise is the same, a stronger blow deserves more weight.
    weights = (alive * gains[:, None] ** 2)[..., None] * ~np.ma.getmaskarray(aligned)
    total = (weights * aligned.filled(0) / gains[:, None, None]).sum(axis=0)
    weight = weights.sum(axis=0)
    return Stack(
        np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0), lags, used
    )
