"""Repeated blows as one record with less noise, if they differ by no more than their noise."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import fdtri

from karstwave.features.conditioning import bridged, resample

_LEAST_CORRELATION = 0.6  # with the typical blow, as a share of that which the others reach
_MOST_LAG = 0.25  # of the record
_MOST_TRIED = 9  # blows, as the typical one
_MOST_POOLED = 36  # blows
_MOST_DROPPED = 2  # of them; with more, chance alone would leave a set that passes
_CONFIDENCE = 0.99  # that a difference is not noise
_FEWEST_QUIET = 0.25  # periods before the first arrival, from which noise can be measured
_INDEPENDENT = 3  # samples of the noise in a period

# How much true repeats may differ beyond their noise, as shares of the RMS. A change in the blow
# reaches all sensors alike, and a change in the ground does not.
_OF_THE_BLOW = 0.2
_OF_THE_GROUND = 0.04


class Stack(NamedTuple):
    traces: np.ndarray  # (channel, sample)
    lags: np.ndarray  # (blow,): samples by which each is later than the median one
    used: np.ndarray  # (blow,), bool; none is if most blows are unlike each other


class Repeats(NamedTuple):
    """What the blows on one ring have in common."""

    quiet: int  # samples before the first arrival
    period: float  # of the main wave, in samples
    components: Sequence[str]  # of each channel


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


def _band_passed(traces: np.ndarray, period: float) -> np.ndarray:
    """Without hiss, and without the drift that undoing a geophone adds. Gaps stay NaN."""
    filled = np.apply_along_axis(bridged, -1, traces)
    fast, slow = (
        gaussian_filter1d(filled, share * period, mode="nearest") for share in (0.03, 0.3)
    )
    return np.where(np.isnan(traces), np.nan, fast - slow)


def _differences(first: np.ndarray, second: np.ndarray, repeats: Repeats) -> np.ndarray:
    """How two aligned blows (channel, sample) differ: (kind, measure).

    The kinds are what all channels of a component share, and the rest. The measures are the mean
    square after the first arrival and before it, as shares of the blows' own, and the degrees of
    freedom of each.
    """
    known = np.isfinite(first + second)
    first, second = np.where(known, [first, second], 0)
    # A sensor's coupling may change from blow to blow, so each channel has a gain of its own.
    gains = np.sqrt((first**2).sum(axis=1).clip(1e-300) / (second**2).sum(axis=1).clip(1e-300))
    residual = first - gains[:, None] * second
    shared = np.zeros_like(residual)
    for component in set(repeats.components):
        rows = np.equal(repeats.components, component)
        shared[rows] = known[rows] * residual[rows].sum(axis=0) / known[rows].sum(axis=0).clip(1)

    channels = known.any(axis=1).sum()
    groups = len(set(repeats.components))
    power = (first**2).sum() / max(known.sum(), 1) + 1e-300
    windows = slice(repeats.quiet, None), slice(repeats.quiet)
    counts = np.array([known[:, window].sum() for window in windows]).clip(1)
    freedom = counts * _INDEPENDENT / repeats.period / max(channels, 1)
    return np.array(
        [
            [
                *[(part[:, window] ** 2).sum() for window in windows] / counts / power,
                *size * freedom,
            ]
            for part, size in ((shared, groups), (residual - shared, max(channels - groups, 1)))
        ]
    )


def _within_noise(differences: np.ndarray) -> bool:
    """An F-test of pairs' `_differences` (pair, kind, measure), pooled, against their noise."""
    loud, quiet = differences[..., :2].mean(axis=0).T
    # Of all the pairs among n blows, only n - 1 are independent.
    independent = (np.sqrt(1 + 8 * len(differences)) - 1) / 2
    freedom = (independent * differences[..., 2:].mean(axis=0).T).clip(2)
    allowed = fdtri(*freedom, _CONFIDENCE) * quiet + np.square([_OF_THE_BLOW, _OF_THE_GROUND])
    return bool((loud <= allowed).all())


def _alike(blows: np.ndarray, repeats: Repeats) -> np.ndarray:
    """Which aligned `blows` (blow, channel, sample) make the largest set of true repeats."""
    passed = _band_passed(blows, repeats.period)
    tried = np.unique(np.linspace(0, len(blows) - 1, _MOST_TRIED).round().astype(int))
    agree = np.array(
        [
            [_within_noise(_differences(passed[one], other, repeats)[None]) for other in passed]
            for one in tried
        ]
    )
    # A very noisy blow agrees with any other, so most of the set must agree with each member.
    best = agree[agree.sum(axis=1).argmax()]
    members = agree[best[tried]].mean(axis=0) > 0.5
    # Pooled over many pairs, the test also sees differences that one pair's noise would hide.
    chosen = np.flatnonzero(members)[:_MOST_POOLED].tolist()
    pairs = {
        pair: _differences(passed[pair[0]], passed[pair[1]], repeats)
        for pair in itertools.combinations(chosen, 2)
    }
    for _ in range(1 + min(len(chosen) // 4, _MOST_DROPPED)):
        if not pairs or _within_noise(np.array([*pairs.values()])):
            return members
        excess = np.zeros(len(blows))
        for pair, found in pairs.items():
            excess[[*pair]] += found[1, 0] - found[1, 1]
        members[worst := excess.argmax()] = False
        pairs = {pair: found for pair, found in pairs.items() if worst not in pair}
    return members & False


def _levelled(aligned: np.ma.MaskedArray) -> tuple[np.ndarray, np.ndarray]:
    """Each blow's gain beside the median one, and which of its channels are alive."""
    # A blow's strength is judged channel by channel, so that a dead one does not count against it.
    strengths = aligned.std(axis=-1)
    usual = np.ma.median(strengths, axis=0)
    gains = np.ma.median(np.ma.masked_equal(strengths, 0) / usual, axis=1).filled(1)
    alive = (strengths > 0.2 * gains[:, None] * strengths.max(axis=0) / gains.max()).filled(False)
    return gains, alive


def stack(blows: np.ndarray, repeats: Repeats | None = None) -> Stack:
    """Align `blows` (blow, channel, sample), bring them to one strength, and average them.

    NaN marks an unknown sample. The stack keeps the median blow's trigger and strength. A blow is
    left out if it hardly correlates with the rest or, given `repeats`, differs from them by more
    than noise. If that leaves no majority, no blow is used.
    """
    samples = blows.shape[-1]
    filled = np.apply_along_axis(bridged, -1, blows)
    means = filled.mean(axis=-1, keepdims=True)
    sizes = np.linalg.norm(filled - means, axis=(1, 2)).clip(1e-300)
    spectra = np.fft.rfft((filled - means) / sizes[:, None, None], 2 * samples)
    tried = [_lags(spectra, one, samples) for one in spectra[:_MOST_TRIED]]
    lags, correlations = max(tried, key=lambda result: result[1].sum())
    usual = max(np.sort(correlations)[-2:][0], _LEAST_CORRELATION)
    used = (correlations >= _LEAST_CORRELATION * usual) | (correlations == correlations.max())
    lags -= np.median(lags[used])

    def aligned() -> np.ma.MaskedArray:
        return np.ma.masked_invalid(
            [
                [resample(trace, 0, 1, np.arange(samples) + lag) for trace in blow]
                for blow, lag in zip((blows - means)[used], lags[used], strict=True)
            ]
        )

    if repeats and repeats.quiet >= _FEWEST_QUIET * repeats.period:
        candidates = aligned()
        _, alive = _levelled(candidates)
        used[used] = _alike(np.where(alive[..., None], candidates.filled(np.nan), np.nan), repeats)
    if 2 * used.sum() <= len(blows):
        return Stack(np.full(blows.shape[1:], np.nan), lags, used & False)
    lags -= np.median(lags[used])
    members = aligned()
    gains, alive = _levelled(members)
    # Where noise is the same, a stronger blow deserves more weight.
    weights = (alive * gains[:, None] ** 2)[..., None] * ~np.ma.getmaskarray(members)
    total = (weights * members.filled(0) / gains[:, None, None]).sum(axis=0)
    weight = weights.sum(axis=0)
    return Stack(
        np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0), lags, used
    )
