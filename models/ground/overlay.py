"""A gather beside the traces that a profile gives, for the one source pulse that suits them all."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from karstwave.features.conditioning import resample
from karstwave.features.shots import Gather
from karstwave.scenario.physics import Sensors
from karstwave.solver.layered import Green, Profile, inverse_laplace

_SAMPLES_A_CYCLE = 12  # of the low-pass's frequency
_PULSE = 0.05, 0.09  # s before and after its middle
_PEAK_FORCE = 100.0  # N, which yields no soil
_RIDGE = 1e-4  # keeps out of the pulse the frequencies that the traces lack


class Overlay(NamedTuple):
    """Recorded and simulated traces from the same start. The records are scaled to the source."""

    interval: float  # s
    distances: np.ndarray  # (channel,), m
    components: tuple[str, ...]
    recorded: np.ndarray  # (channel, sample), band-passed
    simulated: np.ndarray  # (channel, sample), m/s2
    force: np.ndarray  # (sample,), N downward, with the sensors' response in it; empty for a hammer

    @property
    def misfit(self) -> float:
        """The RMS over the channels of each one's error, as a share of its own RMS."""
        errors = np.linalg.norm(self.recorded - self.simulated, axis=1)
        return float(np.sqrt(np.mean((errors / np.linalg.norm(self.recorded, axis=1)) ** 2)))


def _responses(
    profile: Profile, distances: np.ndarray, time: np.ndarray, sigma: float
) -> np.ndarray:
    """Low-passed upward acceleration (channel, time) for one sample of 1 N, at time 0."""
    interval = time[1] - time[0]
    period = 1.5 * np.ptp(time)
    s = 4 / period + 2j * np.pi * np.arange(0, 0.5 / sigma, 1 / period)
    hat = interval * (np.sinh(s * interval / 2) / (s * interval / 2)) ** 2  # linear interpolation
    factors = -(s**2) * hat * np.exp((s * sigma) ** 2 / 2)
    spectra = Green(s, distances, 0.8 * profile.vs.min()).vertical(profile).T * factors
    return (spectra @ inverse_laplace(s, time)).real


def overlay(gather: Gather, profile: Profile, band: tuple[float, float]) -> Overlay:
    """Solve for the force by least squares, with each channel weighted to the same RMS.

    `band` is the half-power frequencies (Hz) of a Gaussian high-pass and low-pass.
    """
    slow, sigma = (Sensors(lowpass=frequency).lowpass_sigma for frequency in band)
    interval = float(f"{1 / (_SAMPLES_A_CYCLE * band[1]):.1g}")
    before, after = (round(span / interval) for span in _PULSE)
    lead = 0.2 + _PULSE[0]  # s, as the blow comes before its first arrival
    padded = np.pad(gather.traces, [(0, 0), (round(lead / gather.interval),) * 2])
    padded -= gaussian_filter1d(padded, 1.88 * slow / gather.interval)
    time = np.arange(0, lead + gather.time[-1], interval)
    recorded = np.nan_to_num([resample(one, 0, gather.interval, time, sigma) for one in padded])
    count = len(time)
    lags = interval * np.arange(-before - after, count)
    responses = _responses(profile, gather.distances, lags, sigma) * (lags > -5 * sigma)
    weights = 1 / np.linalg.norm(recorded, axis=1, keepdims=True)

    spectra = np.fft.rfft(recorded * weights, 2 * count)
    spectra *= np.fft.rfft(responses[:, before + after :] * weights, 2 * count).conj()
    envelope = np.abs(np.fft.ifft(spectra.sum(axis=0), 2 * count))[:count]
    first = max(int(envelope.argmax()) - before, 0)
    recorded = recorded[:, first:]

    taper = np.sqrt(np.hanning(before + after + 1))
    shifts = before + after + np.arange(count - first)[:, None] - np.arange(len(taper))
    columns = responses[:, shifts] * taper  # (channel, sample, force's sample)
    design = (columns * weights[..., None]).reshape(-1, len(taper))
    normal = design.T @ design
    normal += _RIDGE * np.linalg.norm(normal, 2) * np.eye(len(taper))
    pulse = np.linalg.solve(normal, design.T @ (recorded * weights).ravel())
    force = pulse * taper
    scale = _PEAK_FORCE / force[np.abs(force).argmax()]
    vertical = ("vertical",) * len(recorded)
    return Overlay(
        interval,
        gather.distances,
        vertical,
        scale * recorded,
        scale * columns @ pulse,
        scale * force,
    )
