"""A line's gathers as Laplace transforms, weighted by how well each value is heard."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter

from karstwave.features.shots import Gather

_NOISE_WEIGHT = 2.0  # a value gets half its weight at this signal-to-noise ratio
_DYNAMIC_RANGE = 3e-3  # of the loudest channel; the Green's function is no better than this
_E_FOLDS = 2.0  # of the spectra's decay, over the longest shot


class Spectra(NamedTuple):
    """All the gathers' channels side by side, scaled so that well-heard values are about 1."""

    s: np.ndarray  # (frequency,): decay + i angular frequency, 1/s
    values: np.ndarray  # (frequency, channel)
    weights: np.ndarray  # (frequency, channel): what the transforms were multiplied by
    distances: np.ndarray  # (channel,), m
    gather: np.ndarray  # (channel,): the index of its gather

    @classmethod
    def of(cls, gathers: Sequence[Gather], frequencies: np.ndarray) -> Self:
        # The decay hides whatever came after the gathers end.
        s = _E_FOLDS / max(gather.time[-1] for gather in gathers) + 2j * np.pi * frequencies
        values = []
        weights = []
        for gather in gathers:
            values.append(gather.laplace(s))
            power = np.abs(values[-1]) ** 2
            power = uniform_filter(power, 3, mode="nearest")
            power += _DYNAMIC_RANGE**2 * power.max(axis=1, keepdims=True)
            weights.append((power + _NOISE_WEIGHT**2 * gather.noise_power(s)) ** -0.5)
        return cls(
            s,
            np.hstack(values) * np.hstack(weights),
            np.hstack(weights),
            np.concatenate([gather.distances for gather in gathers]),
            np.repeat(np.arange(len(gathers)), [len(gather.offsets) for gather in gathers]),
        )

    @property
    def frequencies(self) -> np.ndarray:
        return self.s.imag / (2 * np.pi)

    def only(self, channels: np.ndarray) -> Self:
        return type(self)(self.s, *(field[..., channels] for field in self[1:]))

    def at(self, rows: np.ndarray | slice) -> Self:
        """Only these frequencies."""
        return self._replace(s=self.s[rows], values=self.values[rows], weights=self.weights[rows])


def independent_frequencies(gathers: Sequence[Gather]) -> np.ndarray:
    """From 3 Hz to 130 Hz, as far apart as the gathers' length resolves, or by 5% if more."""
    step = 1 / max(gather.time[-1] for gather in gathers)
    highest = min(130, 0.4 / max(gather.interval for gather in gathers))
    frequencies = [3.0]
    while (higher := frequencies[-1] + max(step, 0.05 * frequencies[-1])) < highest:
        frequencies.append(higher)
    return np.array(frequencies)
