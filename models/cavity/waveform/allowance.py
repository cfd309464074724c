"""Every way in which a record may differ from a simulation without the cavity being different.

Each kind of error has a usual level, and is estimated anew from the record. Errors that all sensors
share matter most, as no number of sensors averages them away. The levels are our assumptions, set
on simulated blows in varied soil; docs/locate.md says how.
"""

from typing import NamedTuple

import numpy as np

from karstwave.features.channels import Channels
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.window import Window


class Level(NamedTuple):
    usual: float
    firmness: float  # how many observations `usual` is worth
    least: float = 0.0
    most: float = np.inf

    def revised(self, squares: np.ndarray, count: np.ndarray) -> np.ndarray:
        """The level, after `count` observations whose squares sum to `squares`."""
        variance = (self.firmness * self.usual**2 + squares) / (self.firmness + count)
        return np.sqrt(variance).clip(self.least, self.most)

    def surprise(self, level: np.ndarray) -> float:
        """What `level` adds to chi-squared, for being unusual."""
        ratio = (self.usual / level) ** 2
        return float(self.firmness * (ratio - np.log(ratio) - 1).sum())


# A quiet record must not be trusted in details that the simulations do not have right.
NOISES = {"in band": Level(0.04, 1, least=0.035), "hiss": Level(0.01, 1), "rumble": Level(0.01, 1)}
LOUDNESS = Level(1, 20)  # of one channel's noise, beside the others'
# Shares of the record's RMS.
_OF_RECORD = {
    "sensor gain": Level(0.03, 6),
    "sensor delay": Level(0.02, 4),  # radians of the main wave
    "mesh": Level(0.01, 10),
    # Another soil, drop or solver changes the blow's pulse, and the rest of the intact trace.
    # Unbounded, these two could explain away any cavity that is right under the hammer.
    "pulse": Level(0.02, 6, most=0.06),
    "ground": Level(0.025, 6, most=0.075),
}
# Shares of the signature's, for interpolation and for another solver's cavity.
_OF_ECHO = {
    "echo at a sensor": Level(0.2, 10),
    "echo at many": Level(0.08, 10),
    # A weak roof changes the blow itself, by this times the square of the echo that all share.
    "roof": Level(1.5, 6),
}
_PULSE_DELAYS = np.linspace(-0.3, 0.6, 7)  # periods
_UNKNOWN_BEYOND = 0.15  # periods past the simulation's end, by which errors have doubled


class Allowance:
    """The shapes of errors at level 1, for traces that are given on the window's steps."""

    def __init__(self, atlas: Atlas, window: Window, channels: Channels) -> None:
        self._atlas, self._window = atlas, window
        # Any more, and a coarse atlas's cavities would explain a record worse than no cavity does.
        of_echo = {
            name: level._replace(usual=level.usual * atlas.coarseness**0.5)
            for name, level in _OF_ECHO.items()
        }
        self.levels = NOISES | _OF_RECORD | of_echo
        self._noise = {
            "in band": window.covariance(window.in_band),
            "hiss": np.eye(window.size) / window.size,
            "rumble": window.covariance(window.below_band),
        }
        self._delays = np.array(
            [
                window.from_steps @ window.resampling(window.time - lag)
                for lag in _PULSE_DELAYS * atlas.period
            ]
        )
        variance, axes = np.linalg.eigh(self._noise["in band"])
        self._wiggles = (axes * np.sqrt(variance.clip(0))).T @ window.cosines(window.time)

        # Patterns over the channels: the same all round the ring, or larger on one side of it.
        even = channels.direction.T[[0, 2]]
        self._even = even[(np.abs(even) > 1e-9).any(axis=1)]
        angle = np.radians(channels.azimuth)
        self._sides = np.array([1 + 0 * angle, np.cos(angle), np.sin(angle)]) / np.sqrt(2)

    def _random(self, envelope: np.ndarray) -> np.ndarray:
        """Modes (mode, channel, k) of random traces, of RMS `envelope` (pattern, channel, step)."""
        modes = (self._wiggles[:, None, None] * envelope).reshape(-1, envelope.shape[-1])
        return (modes @ self._window.from_steps).reshape(-1, envelope.shape[1], self._window.size)

    def shapes(
        self, intact: np.ndarray, echo: np.ndarray | None, simulated_time: np.ndarray
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Each channel's own covariances (channel, k, k), and shared modes (mode, channel, k).

        `intact` and `echo` are (2, channel, step): traces, and their slopes per radian.
        """
        atlas, window = self._atlas, self._window
        whole = intact if echo is None else intact + echo
        doubt = 1 + (simulated_time - atlas.time[-1]).clip(0) / (_UNKNOWN_BEYOND * atlas.period)
        size = np.sqrt((whole[0] ** 2).mean())
        ground = size * doubt * (4 * (simulated_time - atlas.onset) / atlas.period).clip(0, 1)
        trace, slope = whole @ window.from_steps
        own = self._noise | {
            "sensor gain": trace[:, :, None] * trace[:, None],
            "sensor delay": slope[:, :, None] * slope[:, None],
            "mesh": window.covariance(window.in_band, ground),
        }
        shared = {
            "pulse": whole[0] @ self._delays,
            "ground": self._random(self._even[..., None] * ground),
        }
        if echo is not None:
            power = (echo**2).mean(axis=0)
            envelope = np.sqrt((power + _so_far(power) * doubt**2) / 2)
            own["echo at a sensor"] = window.covariance(window.in_band, envelope)
            shared["echo at many"] = self._random(self._sides[..., None] * envelope)
            even = (self._even @ echo[0] / (self._even**2).sum(axis=1, keepdims=True)) ** 2
            roof = (
                np.sqrt(_so_far(even) * even.sum() / len(doubt) / (intact[0] ** 2).mean()) * doubt
            )
            shared["roof"] = self._random(self._even[..., None] * roof[:, None])
        return own, shared


def _so_far(power: np.ndarray) -> np.ndarray:
    """Rises to the mean of `power` (..., step) as it arrives, for no error precedes its cause."""
    return power.cumsum(axis=-1) / power.shape[-1]
