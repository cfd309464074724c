"""The ring of any cavity within a campaign's reach, as a series that is quick to evaluate."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from karstwave.features.channels import Channels
from karstwave.features.harmonics import components_heard, on_channels
from karstwave.scenario.case import Case
from karstwave.scenario.reach import Reach

_MARGIN = 1 / 16  # of `length`: intervals must be able to hold a cavity on the edge of the reach
_USUAL_ERROR = 0.1
_MOST_STEPS = 24, 24, 3


def bounds(reach: Reach, length: float) -> np.ndarray:
    """The least and greatest offset, cover and diameter (2, 3) that an atlas answers for, m."""
    low = np.maximum(np.subtract(reach.low, _MARGIN * length), np.divide(reach.low, 2))
    return np.array([low, np.add(reach.high, _MARGIN * length)])


def polar(places: np.ndarray) -> np.ndarray:
    """x, y, cover and diameter (..., 4) as offset, cover and diameter (..., 3)."""
    return np.concatenate([np.hypot(places[..., :1], places[..., 1:2]), places[..., 2:]], axis=-1)


@dataclass(frozen=True, eq=False)
class Atlas:
    """Traces are weighted sums of `shapes`. A signature is a trace less that of intact ground.

    A signature's weights are a Fourier series in azimuth, and a Chebyshev series in offset,
    cover and diameter.
    """

    case: Case  # the intact ground, the blow and the recorder
    reach: Reach
    samples: int  # of the recorder's, from the start: later ones hold no signal
    band: float  # Hz; there is no signal above it
    period: float  # s, of the intact trace
    onset: float  # s; nothing arrives before it
    length: float  # m, over which a signature changes: about a shear wavelength
    error: float  # of interpolation, as a share of the signature
    shapes: np.ndarray  # (shape, step); they run on past the record's end, by extrapolation
    step: float  # s
    intact: np.ndarray  # (component, shape), m/s2
    degrees: np.ndarray  # (term, 3)
    series: np.ndarray  # (component, term, harmonic, shape), m/s2

    @property
    def time(self) -> np.ndarray:
        """When a record's samples must be taken, s from first contact."""
        return np.arange(self.samples) * self.case.sensors.interval

    @property
    def bounds(self) -> np.ndarray:
        return bounds(self.reach, self.length)

    @property
    def coarseness(self) -> float:
        """How much worse than the default campaign's the interpolation is; at least 1."""
        return max(1, self.error / _USUAL_ERROR)

    def holds(self, cavities: np.ndarray) -> np.ndarray:
        """Whether the atlas answers for each offset, cover and diameter (..., 3)."""
        return self.reach.holds(cavities, _MARGIN * self.length) & (cavities >= self.bounds[0]).all(
            axis=-1
        )

    def lattice(self, steps_a_length: tuple[int, int, int]) -> list[np.ndarray]:
        """Evenly spaced offsets, covers and diameters that span the reach."""
        return [
            np.linspace(low, high, 1 + min(math.ceil(steps * (high - low) / self.length), most))
            for low, high, steps, most in zip(
                self.reach.low, self.reach.high, steps_a_length, _MOST_STEPS, strict=True
            )
        ]

    def nearest_held(self, places: np.ndarray) -> np.ndarray:
        """x, y, cover and diameter (place, 4), each moved inside if it is not."""
        offset, cover, diameter = polar(places).clip(*self.bounds + np.array([[1e-9], [-1e-9]])).T
        cover = np.minimum(cover, self.reach.deepest(offset) + _MARGIN * self.length - 1e-9)
        bearing = np.arctan2(places[:, 1], places[:, 0])
        return np.column_stack(
            [offset * np.cos(bearing), offset * np.sin(bearing), cover, diameter]
        )

    def shapes_at(self, time: np.ndarray) -> np.ndarray:
        """(shape, time)."""
        position = (time / self.step).clip(0, self.shapes.shape[1] - 1.001)
        index = position.astype(int)
        before, after = self.shapes[:, index], self.shapes[:, index + 1]
        return before + (position - index) * (after - before)

    def turned(self, cavities: np.ndarray, bearing: np.ndarray, channels: Channels) -> np.ndarray:
        """Signatures (cavity, turn, channel, shape), given offset, cover and diameter (cavity, 3).

        `bearing` (rad) is (cavity, turn), or (1, turn) to turn them all alike.
        """
        low, high = self.bounds
        scaled = (2 * cavities - low - high) / (high - low)
        powers = chebvander(scaled.T, self.degrees.max()).astype(np.float32).swapaxes(1, 2).copy()
        offset, cover, diameter = (
            axis[degree] for axis, degree in zip(powers, self.degrees.T, strict=True)
        )
        terms = (offset * cover * diameter).T
        harmonics = [np.tensordot(terms, self.series[c], 1) for c in components_heard(channels)]
        return on_channels(np.stack(harmonics, axis=1), bearing, channels)

    def signatures(self, places: np.ndarray, channels: Channels) -> np.ndarray:
        """Signatures (place, channel, shape), given x, y, cover and diameter (place, 4)."""
        return self.turned(polar(places), np.arctan2(places[:, 1:2], places[:, :1]), channels)[:, 0]

    def traces(self, place: np.ndarray | None, channels: Channels) -> np.ndarray:
        """The record (channel, sample) over one cavity, or over none, in m/s2."""
        weights = channels.direction @ self.intact
        if place is not None:
            weights = weights + self.signatures(np.asarray(place, float)[None], channels)[0]
        return weights @ self.shapes_at(self.time)
