"""One explanation of one record: a cavity or none, a frame of time and gain, and error levels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from karstwave.features.channels import Channels
from karstwave.features.conditioning import bridged
from karstwave.models.cavity.waveform.allowance import LOUDNESS, NOISES, Allowance
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.gaussian import Gaussian
from karstwave.models.cavity.waveform.window import Window


class Frame(NamedTuple):
    """How a simulation is scaled and timed to lie on a record."""

    log_gain: float = 0.0
    log_speed: float = 0.0  # of the waves, beside the simulation's
    delay: float = 0.0  # s by which the record is late

    def simulated(self, time: np.ndarray, launch: float) -> np.ndarray:
        """The simulation's time at each `time` of the record."""
        return launch + np.exp(self.log_speed) * (time - self.delay - launch)


SPREAD = Frame(0.5, 0.05, 0.003)  # the prior's standard deviations; that of gain is per step


@dataclass(frozen=True, eq=False)
class Setting:
    """What all records from one set of channels have in common."""

    atlas: Atlas
    channels: Channels
    window: Window
    allowance: Allowance
    intact: np.ndarray  # (channel, shape)

    @classmethod
    def of(cls, atlas: Atlas, channels: Channels) -> "Setting":
        window = Window(atlas)
        allowance = Allowance(atlas, window, channels)
        return cls(atlas, channels, window, allowance, channels.direction @ atlas.intact)


class Observed:
    """A record (channel, sample), scaled to an RMS of 1. NaN stands for an unknown sample."""

    def __init__(self, traces: np.ndarray, window: Window) -> None:
        self.unknown = np.isnan(traces)
        filled = np.array([bridged(trace) for trace in traces])
        centred = filled - filled.mean(axis=1, keepdims=True)
        self.scale = float(np.sqrt(((centred @ window.from_samples) ** 2).sum(axis=1).mean()))
        self.traces = centred / self.scale
        self.coefficients = self.traces @ window.from_samples
        # A gap may hide any trace in the band.
        self.gaps = np.zeros((len(traces), window.size, window.size))
        anything = np.vstack([np.ones(traces.shape[1]), window.to_samples])
        for channel in np.flatnonzero(self.unknown.any(axis=1)):
            hidden = (anything * self.unknown[channel]) @ window.from_samples
            self.gaps[channel] = hidden.T @ hidden


class Match:
    """Errors are Gaussian about this explanation, and other cavities can be scored against them."""

    def __init__(
        self,
        setting: Setting,
        observed: Observed,
        frame: Frame,
        place: np.ndarray | None = None,
        spread: Frame = SPREAD,
    ) -> None:
        self.setting, self.observed, self.frame = setting, observed, frame
        self.move(place)
        self._spread = np.array(spread)
        self.levels = {name: np.array(one.usual) for name, one in setting.allowance.levels.items()}
        self._loudness = np.ones(len(setting.channels))
        self._linearise()

    def move(self, place: np.ndarray | None) -> None:
        """Put the cavity at x, y, cover and diameter (m), or nowhere. `improve` catches up."""
        self._has_cavity, self._echo = place is not None, np.zeros_like(self.setting.intact)
        if place is not None:
            self._echo = self.setting.atlas.signatures(place[None], self.setting.channels)[0]

    def _shapes(self, time: np.ndarray, lead: float = 0.0) -> np.ndarray:
        atlas = self.setting.atlas
        simulated = self.frame.simulated(time, atlas.case.source.launch_time)
        return np.exp(self.frame.log_gain) * atlas.shapes_at(simulated + lead)

    def _linearise(self) -> None:
        atlas, window = self.setting.atlas, self.setting.window
        launch, radian = atlas.case.source.launch_time, atlas.period / (2 * np.pi)
        before, at, after = (self._shapes(window.time, side * radian / 8) for side in (-1, 0, 1))
        shapes, simulated = (
            np.array([at, 4 * (after - before)]),
            self.frame.simulated(window.time, launch),
        )
        intact, echo = self.setting.intact @ shapes, self._echo @ shapes
        trace, slope = intact + echo
        by_frame = [trace, slope * (simulated - launch) / radian, -slope / radian]
        modes = self._spread[:, None, None] * (np.array(by_frame) @ window.from_steps)

        self._own, shared = self.setting.allowance.shapes(
            intact, echo if self._has_cavity else None, simulated
        )
        self._own = {
            name: self.levels[name] ** 2
            * covariance
            * (self._loudness[:, None, None] ** 2 if name in NOISES else 1)
            for name, covariance in self._own.items()
        }
        self._shared = {name: len(each) for name, each in shared.items()}
        self.errors = Gaussian(
            sum(self._own.values(), self.observed.gaps),
            np.concatenate([modes, *(self.levels[name] * each for name, each in shared.items())]),
        )
        self.to_coefficients = at @ window.from_steps
        # The frame is taken back out, so that its modes' amounts are whole values with a prior.
        taken = np.tensordot(self.frame[1:] / self._spread[1:], modes[1:], 1)
        self._unexplained = (
            self.observed.coefficients + taken - self.setting.intact @ self.to_coefficients
        )

    def whitened(self, signatures: np.ndarray) -> np.ndarray:
        """Residuals whose squares sum to chi-squared, for `signatures` (n, channel, shape)."""
        fitted = np.tensordot(signatures, self.to_coefficients, 1)
        return self.errors.whiten(self._unexplained - fitted)

    def log_likelihood(self, signatures: np.ndarray | None = None) -> np.ndarray:
        """Of each of `signatures`, or of this explanation's own, with the errors integrated out."""
        white = self.whitened(self._echo[None] if signatures is None else signatures)
        surprise = LOUDNESS.surprise(self._loudness) + sum(
            prior.surprise(self.levels[name])
            for name, prior in self.setting.allowance.levels.items()
        )
        return -((white**2).sum(axis=1) + self.errors.log_determinant + surprise) / 2

    def improve(self) -> None:
        """One Gauss-Newton step for the frame, and one of MacKay's updates for each level."""
        priors = self.setting.allowance.levels
        pull, amounts = self.errors.explain(self._unexplained - self._echo @ self.to_coefficients)
        noise = np.zeros((2, len(pull)))
        for name, covariance in self._own.items():
            squares = (pull[:, None] @ covariance @ pull[..., None])[:, 0, 0]
            count = (self.errors.own_precision * covariance).sum(axis=(1, 2))
            self.levels[name] = priors[name].revised(
                self.levels[name] ** 2 * squares.sum(), count.sum()
            )
            if name in NOISES:
                noise += squares, count
        squares, count = noise
        self._loudness = LOUDNESS.revised(
            self._loudness**2 * squares * count.sum() / squares.sum().clip(1e-30), count
        )
        start = len(self.frame)
        for name, size in self._shared.items():
            part, start = slice(start, start + size), start + size
            self.levels[name] = priors[name].revised(
                self.levels[name] ** 2 * (amounts[part] ** 2).sum(),
                self.errors.resolved[part].sum(),
            )
        change, log_speed, delay = amounts[: len(self.frame)] * self._spread
        self.frame = Frame(self.frame.log_gain + np.log1p(max(change, -0.5)), log_speed, delay)
        self._linearise()

    def traces(self) -> tuple[np.ndarray, np.ndarray]:
        """The intact ground's part and the cavity's, scaled as the record is: (channel, sample)."""
        shapes = self._shapes(self.setting.atlas.time)
        shapes -= shapes.mean(axis=1, keepdims=True)
        return self.setting.intact @ shapes, self._echo @ shapes
