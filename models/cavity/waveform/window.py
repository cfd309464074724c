"""A record's time window, in which a trace is a few cosine coefficients."""

import math

import numpy as np

from karstwave.models.cavity.waveform.atlas import Atlas

_OVERSAMPLING = 3


class Window:
    """Coefficients are scaled so that their squares sum to the trace's variance.

    The constant is left out, so a sensor's offset changes nothing. Errors are modelled on `time`,
    which is only as fine as the band needs.
    """

    def __init__(self, atlas: Atlas) -> None:
        interval = atlas.case.sensors.interval
        self.start, self.span = -interval / 2, atlas.samples * interval
        self.size = min(math.ceil(2 * atlas.band * self.span), atlas.samples - 1)
        steps = _OVERSAMPLING * self.size
        self.time = self.start + (np.arange(steps) + 0.5) * self.span / steps
        self.from_steps = self.cosines(self.time).T / steps
        self.to_samples = self.cosines(atlas.time)
        self.from_samples = self.to_samples.T / atlas.samples

        # Noise is taken to have passed the recorder's low-pass, or else one as wide as the blow.
        sigma = atlas.case.sensors.lowpass_sigma or atlas.period / 10
        self.in_band = self.correlation(math.sqrt(2) * sigma)
        self.below_band = self.correlation(4 * sigma)

    def cosines(self, time: np.ndarray) -> np.ndarray:
        """(coefficient, time)."""
        phase = np.pi * (time - self.start) / self.span
        return math.sqrt(2) * np.cos(np.arange(1, self.size + 1)[:, None] * phase)

    def resampling(self, time: np.ndarray) -> np.ndarray:
        """The matrix from a trace's coefficients to those of its values at `time` (step,)."""
        return self.cosines(time.clip(self.time[0], self.time[-1])) @ self.from_steps

    def correlation(self, width: float) -> np.ndarray:
        """(step, step), of a random trace that stays alike for `width` s."""
        return np.exp(-0.5 * ((self.time[:, None] - self.time) / width) ** 2)

    def covariance(self, correlation: np.ndarray, envelope: np.ndarray | None = None) -> np.ndarray:
        """Of the coefficients of a random trace, with an RMS of 1 or `envelope` (..., step)."""
        weights = self.from_steps if envelope is None else envelope[..., None] * self.from_steps
        return weights.swapaxes(-1, -2) @ correlation @ weights
