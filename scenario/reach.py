"""The range of cavities that a campaign covers, and within which a locator may interpolate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Reach:
    """A box of offset, cover and diameter, less the far, deep corner that no cavity is in. In m."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    floor: tuple[tuple[float, float], ...]  # (offset, greatest cover), outwards

    @classmethod
    def of(cls, cavities: Iterable[Sequence[float]]) -> Self:
        """The reach of cavities that are each given as offset, cover and diameter."""
        rows = [tuple(map(float, cavity)) for cavity in cavities]
        floor: list[tuple[float, float]] = []
        for offset, cover, _ in sorted(rows, reverse=True):
            if not floor or cover > floor[0][1]:
                floor.insert(0, (offset, cover))
        columns = list(zip(*rows, strict=True))
        return cls(tuple(map(min, columns)), tuple(map(max, columns)), tuple(floor))

    def deepest(self, offset: np.ndarray | float) -> np.ndarray:
        """The greatest cover at each offset."""
        return np.interp(offset, *np.transpose(self.floor))

    def holds(self, cavities: np.ndarray, margin: float = 1e-9) -> np.ndarray:
        """Whether each of `cavities` (..., 3) is inside, or within `margin` of being so."""
        boxed = (cavities >= np.subtract(self.low, margin)) & (
            cavities <= np.add(self.high, margin)
        )
        return boxed.all(axis=-1) & (cavities[..., 1] <= self.deepest(cavities[..., 0]) + margin)
