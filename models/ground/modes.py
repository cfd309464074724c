"""Rayleigh modes by disba, and first profiles whose fundamental mode follows a picked ridge."""

from collections.abc import Iterator

import numpy as np
from disba import DispersionError, PhaseDispersion
from scipy.optimize import least_squares

from karstwave.features.dispersion import Ridge
from karstwave.models.ground.layering import THICKNESS, VS, Layering
from karstwave.solver.layered import Profile

_PICKS = 14
_PICK_ERROR = 0.03  # of a speed


def phase_speeds(
    profile: Profile, frequencies: np.ndarray, mode: int = 0, step: float = 0.2
) -> np.ndarray:
    """A Rayleigh mode's phase speed (m/s) at rising `frequencies` (Hz), or NaN where it has none.

    Mode 0 is the fundamental. Roots are sought in steps of `step`, m/s. Damping is ignored.
    """
    in_km = np.array([np.diff(profile.top, append=profile.top[-1]), profile.vp, profile.vs]) / 1000
    solve = PhaseDispersion(*in_km, profile.density / 1000, dc=float(step) / 1000)
    periods = 1 / np.asarray(frequencies, float)[::-1]
    try:
        curve = solve(periods, mode)
    except DispersionError:  # over a softer half-space, one lost root loses them all
        alone = (phase_speeds(profile, np.array([one]), mode, step) for one in frequencies)
        return np.concatenate([*alone]) if len(periods) > 1 else np.array([np.nan])
    speeds = np.full(len(periods), np.nan)
    speeds[np.isin(periods, curve.period)] = 1000 * curve.velocity
    return speeds[::-1]


def fit_fundamental(start: Layering, ridge: Ridge, slowest: float) -> Layering:
    """Adjust thicknesses and shear speeds. Picks on other modes count for little."""
    rows = np.unique(np.linspace(0, len(ridge.speeds) - 1, _PICKS).round().astype(int))
    frequencies, speeds, coherence = (field[rows] for field in ridge)
    free = [THICKNESS, VS]

    def layering(values: np.ndarray) -> Layering:
        unknowns = start.unknowns.copy()
        unknowns[free] = values.reshape(2, -1)
        return start.moved(unknowns)

    def deviates(values: np.ndarray) -> np.ndarray:
        trial = layering(values)
        curve = phase_speeds(trial.profile, frequencies, step=speeds.min() / 25)
        error = np.nan_to_num(np.log(curve / speeds), nan=1) / _PICK_ERROR
        return np.append(2 * coherence * np.arcsinh(error), trial.prior_deviates())

    least, greatest = (end[free].ravel() for end in start.bounds(slowest))
    first = start.unknowns[free].ravel().clip(least + 0.01, greatest - 0.01)
    fit = least_squares(deviates, first, bounds=(least, greatest), diff_step=1e-3, max_nfev=8)
    return layering(fit.x)


def starting_layerings(ridge: Ridge, slowest: float) -> Iterator[Layering]:
    """Profiles of the usual kinds that could have given the ridge."""
    wavelengths = ridge.speeds / ridge.frequencies
    order = wavelengths.argsort()
    shallow = max(wavelengths.min() / 2.5, 1)
    deep = np.clip(wavelengths.max() / 3, 3 * shallow, 14)

    def by_wavelength(top: np.ndarray) -> np.ndarray:
        """A wave runs at about 0.92 of the shear speed at 0.4 wavelengths' depth."""
        middle = (top + np.append(top[1:], 1.5 * top[-1])) / 2
        return np.interp(middle / 0.4, wavelengths[order], ridge.speeds[order]) / 0.92

    top = np.append(0, np.geomspace(shallow, deep, 3))
    for dry in (1, 4):
        yield fit_fundamental(Layering.usual(top, by_wavelength(top), dry), ridge, slowest)
    for share in (0.5, 1.2):  # over rock
        top = np.array([0, 0.35, 1]) * share * deep
        vs = ridge.speeds.min() * np.array([1.05, 1.3, 7])
        yield fit_fundamental(Layering.usual(top, vs, 1 + (share < 1)), ridge, slowest)
    # Under a stiff crust, the ridge climbs through the higher modes, so no one mode can be fitted.
    for crust in (0.8, 2.0):
        top = np.array([0, crust, crust + 0.4 * deep, crust + deep])
        vs = ridge.speeds.min() * np.array([1.5, 0.92, 1.3, 2])
        yield Layering.usual(top, vs, 1)
