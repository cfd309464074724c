"""Turning one ring of sensors into every rotation of its cavity round the source."""

import numpy as np


def sensors_seen(ring: int, count: int) -> np.ndarray:
    """Which ring sensor stands in for each of `count` evenly spaced ones: (rotation, count).

    Turning the cavity one place anticlockwise is the same as turning the sensors one place back.
    """
    if count < 1 or ring % count:
        raise ValueError(f"{count} sensors cannot be spread evenly over a ring of {ring}")
    return (np.arange(0, ring, ring // count) - np.arange(ring)[:, None]) % ring


def expand(rings: np.ndarray, count: int) -> np.ndarray:
    """Anything given by (solve, ring sensor, ...) as (solve x rotation, `count` sensors, ...).

    Radial, transverse and vertical components turn with their sensor, so they need no change.
    """
    return rings[:, sensors_seen(rings.shape[1], count)].reshape(-1, count, *rings.shape[2:])


def expand_labels(
    offset: np.ndarray, cover: np.ndarray, diameter: np.ndarray, ring: int
) -> np.ndarray:
    """x, y, cover and diameter (m), in the order of `expand`: (solve x rotation, 4)."""
    places = np.outer(offset, np.exp(2j * np.pi * np.arange(ring) / ring)).ravel()
    return np.column_stack([places.real, places.imag, cover.repeat(ring), diameter.repeat(ring)])
