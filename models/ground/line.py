"""Layered ground from shots on a line of geophones: dispersion first, then whole waveforms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from karstwave.errors import InputError
from karstwave.features.dispersion import Ridge, pick_ridge
from karstwave.features.shots import Gather, Shot, gathers_of
from karstwave.features.spectra import Spectra, independent_frequencies
from karstwave.models.ground.descent import Fit
from karstwave.models.ground.estimate import Estimate
from karstwave.models.ground.layering import Layering
from karstwave.models.ground.modes import starting_layerings
from karstwave.models.ground.neighbours import MOST_LAYERS
from karstwave.models.ground.posterior import estimate_from
from karstwave.models.ground.search import LayeringSearch
from karstwave.solver.layered import Profile

_NO_PROFILE = "the records constrain no profile"
_FEWEST_FREQUENCIES = 5
_NARROWEST_BAND = 1.5  # highest frequency over lowest
_BEYOND_RIDGE = 0.7, 1.35  # waveforms tell something at frequencies that have no clear ridge
_THIN_SOIL = 150.0  # m/s, which may lie unseen by a ridge that follows the rock
_LEAST_BESIDE_RIDGE = 0.7  # of the power that a gather's own ridge explains


@dataclass(frozen=True, eq=False)
class LineFit:
    estimate: Estimate
    gathers: list[Gather]
    spectra: Spectra  # also outside the band
    band: tuple[float, float]  # Hz, over which the records constrain the profile
    notes: list[str]


def _is_a_band(frequencies: np.ndarray) -> bool:
    enough = len(frequencies) >= _FEWEST_FREQUENCIES
    return enough and frequencies[-1] >= _NARROWEST_BAND * frequencies[0]


def _checked_ridge(spectra: Spectra) -> Ridge:
    ridge = pick_ridge(spectra)
    if not _is_a_band(ridge.frequencies):
        raise InputError(
            f"{_NO_PROFILE}, as no surface wave runs along the line more clearly than noise "
            "would. Check the channels' distances and their unit, or stack more blows"
        )
    return ridge


def _check_against_ridges(fit: Fit, gathers: list[Gather], ridges: list[Ridge]) -> list[str]:
    """Notes on the gathers that one plane wave explains clearly better than the profile does.

    Raises InputError if they are a quarter of all, or more.
    """
    frequencies = fit.likelihood.spectra.frequencies
    odd = {}
    for gather, ridge, explained in zip(
        gathers, ridges, 1 - fit.comparison.unexplained.T, strict=True
    ):
        by_profile = explained[np.isin(frequencies, ridge.frequencies)]
        by_ridge = ridge.coherence[np.isin(ridge.frequencies, frequencies)] ** 2
        if by_profile.sum() < _LEAST_BESIDE_RIDGE * by_ridge.sum():
            odd[gather.title] = f"only {by_profile.mean():.0%} of the surface waves"
    if 4 * len(odd) >= len(gathers):
        title, share = next(iter(odd.items()))
        advice = "each shot, and each side of a blow," if gathers[1:] else "a part of the line"
        raise InputError(
            f"{_NO_PROFILE}: the best level ground that was found explains {share} of {title}. "
            f"The ground may change along the line, or the distances may be wrong; try {advice} "
            "by itself"
        )
    return [f"{title}: the profile explains {share}." for title, share in odd.items()]


def _band(fit: Fit) -> tuple[float, float]:
    """From the lowest frequency that is half explained, to the highest that is at all, Hz."""
    frequencies = fit.likelihood.spectra.frequencies
    heard = fit.likelihood.heard
    explained = 1 - np.average(fit.comparison.unexplained, axis=1, weights=heard)
    well = frequencies[explained > 0.5]
    if not _is_a_band(well):
        raise InputError(
            f"{_NO_PROFILE}: at most frequencies, the best level ground that was found explains "
            f"only {np.median(explained):.0%} of their power. They may be too noisy"
        )
    # A source factor alone explains one channel's worth.
    at_all = frequencies[explained > np.clip(3 / heard.mean(axis=1), 0.15, 0.5)]
    return float(well[0]), float(at_all[-1])


def _rewired(gathers: list[Gather], signs: np.ndarray) -> tuple[list[Gather], list[str]]:
    """The gathers with their reversed channels put right, and notes on those."""
    ends = np.cumsum([len(gather.offsets) for gather in gathers])
    pairs = list(zip(gathers, np.split(signs, ends[:-1]), strict=True))
    notes = [
        f"{gather.title}: the channel at {offset:g} m is wired in reverse, and was turned over."
        for gather, own in pairs
        for offset in gather.offsets[own < 0]
    ]
    return [replace(one, traces=one.traces * own[:, None]) for one, own in pairs], notes


def fit_line(shots: Sequence[Shot], start: Profile | None = None) -> LineFit:
    """Fit level layers to one or more shots. A `start` is tried beside the method's own.

    Raises InputError if the shots constrain no profile.
    """
    with threadpool_limits(1):  # the matrices are too small to share out
        gathers, notes = gathers_of(shots)
        frequencies = independent_frequencies(gathers)
        spectra = Spectra.of(gathers, frequencies)
        ridge = _checked_ridge(spectra)
        own = (spectra.only(spectra.gather == index) for index in range(len(gathers)))
        ridges = [*map(pick_ridge, own)] if gathers[1:] else [ridge]
        lowest, highest = ridge.frequencies[[0, -1]] * _BEYOND_RIDGE
        least_speed = min(one.speeds.min(initial=np.inf) for one in [ridge, *ridges])
        search = LayeringSearch(
            spectra.at((frequencies >= lowest) & (frequencies <= highest)),
            slowest=min(0.6 * least_speed, _THIN_SOIL),
            deepest=0.6 * min(spectra.distances.max(), 100),
        )
        starts = list(starting_layerings(ridge, search.slowest))
        if start:
            starts.append(Layering.like(start, MOST_LAYERS - 1))
        fits = search.run(starts)
        notes += _check_against_ridges(fits[0], gathers, ridges)
        gathers, on_wiring = _rewired(gathers, np.sign(search.gains))
        estimate = estimate_from(fits, search)
        return LineFit(estimate, gathers, spectra, _band(fits[0]), notes + on_wiring)
