"""Layerings to try beside a given one: with an interface more or less, or other water or rock."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from karstwave.models.ground.layering import USUAL_ROCK, VS, Layering, rockhead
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
    trials = [
        replace(layering, constant_q=not layering.constant_q),
        *(layering.drained_to(dry) for dry in range(count + 1) if dry != layering.dry),
        *(layering.merged(index) for index in range(count - 1) if count > 2),
        *_splits(layering, deepest),
        *_best_minima(over_rock, likelihood, 4),
        *_best_minima(with_water, likelihood, 2),
    ]
    return [trial for trial in trials if len(trial) <= MOST_LAYERS]


def soil_on_rock(likelihood: Likelihood, slowest: float) -> list[Layering]:
    """The best of a grid of one soil on shallow rock, over which a ridge hops among many modes."""
    trials = [
        Layering.usual(np.array([0, depth]), np.array([vs, USUAL_ROCK]), dry=2)
        for vs in slowest * np.geomspace(1.15, 2.2, 8)
        for depth in np.geomspace(1.5, 12, 14)
    ]
    return _best_minima(trials, likelihood, 2)
