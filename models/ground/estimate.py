"""A fitted profile, with draws from its posterior, and the intervals that those give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from karstwave.models.ground.layering import rockhead, water_table
from karstwave.solver.layered import Profile

DRAWS = 600
_ENDS = 0.05, 0.95

# Our assumptions of what level, uniform layers leave out, as deviations of logarithms.
SPEED_ERROR = 0.025
DEPTH_ERROR = 0.05
DAMPING_ERROR = 0.2


class Interval(NamedTuple):
    """A best value, and the ends of its 90% interval. Any may be infinite."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, draws: Sequence[float] | np.ndarray) -> "Interval":
        low, high = np.quantile(draws, _ENDS, method="inverted_cdf")
        return cls(float(value), float(min(low, value)), float(max(high, value)))


def with_model_error(profile: Profile, random: np.random.Generator) -> Profile:
    """The profile, off by as much as even a perfect fit may be."""
    count = len(profile.top)
    return profile._replace(
        top=profile.top * random.lognormal(0, DEPTH_ERROR),
        vs=profile.vs * random.lognormal(0, SPEED_ERROR, count),
        damping_ratio=profile.damping_ratio * random.lognormal(0, DAMPING_ERROR, count),
    )


@dataclass(frozen=True, eq=False)
class Estimate:
    """Depths of water and rock are infinite where there is none above `depth`."""

    profile: Profile
    draws: list[Profile]  # which may have other layers
    tops: np.ndarray  # (draw, layer): the depths of `profile`'s own layers, m
    depth: float  # m; the records say nothing of the ground below
    searched: bool = True  # for other layers; else the lack of one says nothing

    def interval(self, quantity: Callable[[Profile], float]) -> Interval:
        return Interval.of(quantity(self.profile), [quantity(draw) for draw in self.draws])

    def _within_depth(self, depth_of: Callable[[Profile], float]) -> Interval:
        value, low, high = self.interval(depth_of)
        if value > self.depth:
            return Interval(np.inf, min(low, self.depth) * self.searched, np.inf)
        return Interval(value, low, high)

    @property
    def water_table(self) -> Interval:
        """Water does not show in rock, so under dry soil it may be anywhere below rockhead."""
        value, low, high = self._within_depth(water_table)
        return Interval(value, min(low, self.rockhead.value), high)

    @property
    def rockhead(self) -> Interval:
        return self._within_depth(rockhead)

    def _along(self, field: str, depths: np.ndarray) -> np.ndarray:
        """A property of the layers (draw, depth)."""
        return np.array([getattr(one, field)[one.layer_at(depths)] for one in self.draws])

    def band(self, depths: np.ndarray) -> np.ndarray:
        """The 90% interval of shear speed (2, depth), m/s."""
        return np.quantile(self._along("vs", depths), _ENDS, axis=0)

    @property
    def middles(self) -> np.ndarray:
        """The depth of each layer's middle, m. The half-space ends about where the records do."""
        top = self.profile.top
        return (top + np.append(top[1:], max(self.depth, 1.6 * top[-1]))) / 2

    def layers(self, field: str) -> list[Interval]:
        """Each layer's top, or another of its properties, taken at its middle.

        Where a start was only adjusted, its rock and its layers below `depth` have none.
        """
        draws = self.tops if field == "top" else self._along(field, self.middles)
        floor = np.inf if self.searched else min(rockhead(self.profile), self.depth)
        values = getattr(self.profile, field)[self.profile.top < floor]
        return list(map(Interval.of, values, draws.T))
