"""Rings as Fourier series in azimuth, so that a sensor may stand anywhere on them.

A cavity on +x makes radial and vertical motion even in azimuth, and transverse motion odd.
"""

import numpy as np

from karstwave.features.channels import Channels

_PHASE = np.array([0, np.pi / 2, 0], np.float32)  # turns the transverse cosine into a sine


def patterns(angle: np.ndarray, count: int, components: np.ndarray | None = None) -> np.ndarray:
    """The first `count` harmonics at each `angle` (rad): (..., component, harmonic)."""
    phase = _PHASE if components is None else _PHASE[components]
    turns = np.asarray(angle, np.float32)[..., None, None] * np.arange(count, dtype=np.float32)
    return np.cos(turns - phase[:, None])


def to_harmonics(rings: np.ndarray, angle: np.ndarray, count: int) -> np.ndarray:
    """Rings (..., sensor, component, time) at `angle` (rad) as (..., component, harmonic, time)."""
    analysis = np.linalg.pinv(patterns(angle, count).swapaxes(0, 1), rcond=1e-3)
    return analysis @ rings.swapaxes(-2, -3)


def components_heard(channels: Channels) -> np.ndarray:
    """Which of the ring's three components any of `channels` responds to."""
    return np.flatnonzero(channels.direction.any(axis=0))


def on_channels(harmonics: np.ndarray, bearing: np.ndarray, channels: Channels) -> np.ndarray:
    """What `channels` record of each ring, once its cavity is turned to each `bearing`.

    `harmonics` is (ring, component, harmonic, time), with only the components heard, and
    `bearing` is (ring, turn) in rad. Returns (ring, turn, channel, time).
    """
    rings, _, count, samples = harmonics.shape
    heard = components_heard(channels)
    weights = patterns(np.radians(channels.azimuth) - bearing[..., None], count, heard)
    weights *= channels.direction[:, heard, None].astype(np.float32)
    flat = weights.reshape(len(bearing), -1, len(heard) * count)
    return (flat @ harmonics.reshape(rings, -1, samples)).reshape(rings, -1, len(channels), samples)
