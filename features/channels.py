"""Where on the ring a record's channels are, and which way each one points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from karstwave.errors import InputError

DIRECTIONS = "radial", "transverse", "vertical", "x", "y"


@dataclass(frozen=True)
class Channels:
    azimuth: tuple[float, ...]  # degrees anticlockwise from +x
    component: tuple[str, ...]  # each is one of DIRECTIONS

    @classmethod
    def at(cls, azimuths: Iterable[float], components: Sequence[str] = ("vertical",)) -> Self:
        """Sensor after sensor, each with all of `components`."""
        if unknown := set(components) - set(DIRECTIONS):
            raise InputError(f"there is no component {min(unknown)!r}; choose from {DIRECTIONS}")
        places = [float(azimuth) for azimuth in azimuths]
        return cls(
            tuple(place for place in places for _ in components), (*components,) * len(places)
        )

    @classmethod
    def evenly(cls, count: int, components: Sequence[str] = ("vertical",)) -> Self:
        return cls.at(np.arange(count) * 360 / count, components)

    def __len__(self) -> int:
        return len(self.azimuth)

    def only(self, indices: Iterable[int]) -> Self:
        kept = list(indices)
        return type(self)(
            tuple(self.azimuth[i] for i in kept), tuple(self.component[i] for i in kept)
        )

    @property
    def sensors(self) -> int:
        """How many different places the channels are at."""
        return len({round(azimuth) % 360 for azimuth in self.azimuth})

    @cached_property
    def direction(self) -> np.ndarray:
        """(channel, 3): the share of radial, transverse and vertical motion in each."""
        angle = np.radians(self.azimuth)
        cos, sin, zero = np.cos(angle), np.sin(angle), 0 * angle
        ways = np.concatenate([np.eye(3)[..., None] + zero, [[cos, -sin, zero], [sin, cos, zero]]])
        return ways[list(map(DIRECTIONS.index, self.component)), :, np.arange(len(self))]
