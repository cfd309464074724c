"""Layerings to try beside a given one: with an interface more or less, or other water or rock."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from karstwave.models.ground.layering import ROCK_SPEED, USUAL_ROCK, VS, Layering, rockhead
from karstwave.models.ground.likelihood import Comparison, Likelihood

MOST_LAYERS = 7


def _best_minima(trials: list[Layering], likelihood: Likelihood, count: int) -> list[Layering]:
    """The trials at the `count` deepest local minima of the misfit."""
    misfits = np.array([Comparison(likelihood, trial.profile).misfit for trial in trials])
    minima = np.flatnonzero(misfits == minimum_filter1d(misfits, 3))
    return [trials[index] for index in minima[misfits[minima].argsort()[:count]]]


def _splits(layering: Layering, deepest: float) -> Iterator[Layering]:
    profile = layering.profile
    bottoms = np.append(profile.top[1:], max(deepest, 2 * profile.top[-1]))
    depths = 0.6 * profile.top + 0.4 * bottoms
    thick = (bottoms - profile.top > 0.9) & (profile.top <= rockhead(profile))
    if profile.vs[-1] < 800:
        yield layering.split(depths[-1], 1.4)
    else:
        thick[-1] = False
    yield from (layering.split(depth, 1.03) for depth in depths[thick])
    for contrast in (0.8, 1.35) if profile.top[1] > 1.2 else ():  # topsoil, or a crust
        skin = layering.split(0.6)
        skin.unknowns[VS, 0] += np.log(contrast)
        yield skin.drained_to(max(skin.dry, 1))


def neighbours(layering: Layering, likelihood: Likelihood, deepest: float) -> list[Layering]:
    """Rock and water are scanned for down to `deepest` (m), as their echoes make false minima."""
    count = len(layering)
    depths = np.geomspace(1, deepest, 48)
    over_rock = [layering.over_rock(depth, USUAL_ROCK) for depth in depths[12:]]
    with_water = [layering.with_water_table(depth) for depth in depths[:-8:2]]
    stiff = layering.profile.top[1:][layering.profile.vs[1:] > 0.8 * ROCK_SPEED][:1]
    other_rock = [layering.over_rock(top, vs) for top in stiff for vs in np.geomspace(600, 2800, 9)]
    trials = [
        replace(layering, constant_q=not layering.constant_q),
        *(layering.drained_to(dry) for dry in range(count + 1) if dry != layering.dry),
        *(layering.merged(index) for index in range(count - 1) if count > 2),
        *_splits(layering, deepest),
        *_best_minima(over_rock, likelihood, 4),
        *_best_minima(other_rock, likelihood, 2),
        *_best_minima(with_water, likelihood, 2),
    ]
    return [trial for trial in trials if len(trial) <= MOST_LAYERS]


def _on_rock(vs: float, depth: float, dry_share: float) -> Layering:
    """Soil a little stiffer in its lower part, and dry down to `dry_share` of the rock's depth."""
    top = depth * np.array([0, dry_share if dry_share < 1 else 0.5, 1])
    return Layering.usual(top, np.array([vs, 1.15 * vs, USUAL_ROCK]), 1 if dry_share < 1 else 3)


def soil_on_rock(likelihood: Likelihood, speeds: np.ndarray, count: int) -> list[Layering]:
    """The best of a grid of soil on shallow rock, for each of a few water tables.

    Over such rock a ridge hops among many modes, and the misfit has many false minima. `speeds` are
    the shear speeds to try at the surface, m/s.
    """
    return [
        best
        for dry_share in (0.2, 0.4, 0.7, 1)
        for best in _best_minima(
            [_on_rock(vs, depth, dry_share) for vs in speeds for depth in np.geomspace(1, 12, 24)],
            likelihood,
            count,
        )
    ]
