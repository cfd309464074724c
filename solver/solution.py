"""What a solve returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from karstwave.scenario.physics import Sensors

COMPONENTS = "radial", "transverse", "vertical"
# The first is what the source has put in, and the rest say where that has gone.
ENERGY_TERMS = "supplied", "kinetic", "strain", "plastic", "damped", "absorbed"


def sample_times(sensors: Sensors) -> np.ndarray:
    """s from first contact."""
    return np.arange(sensors.samples) * sensors.interval


def azimuths(sensors: Sensors) -> np.ndarray:
    """Degrees anticlockwise from +x."""
    if sensors.positions:
        x, y = np.transpose(sensors.positions)
        return np.degrees(np.arctan2(y, x)) % 360
    return np.arange(sensors.count) * 360 / sensors.count


def sensor_places(sensors: Sensors) -> tuple[np.ndarray, np.ndarray]:
    """Each sensor's distance (m) and azimuth (radians), ring after ring."""
    angle, distances = np.radians(azimuths(sensors)), np.array(sensors.distances)
    if sensors.positions:
        return distances, angle
    return distances.repeat(len(angle)), np.tile(angle, len(distances))


@dataclass(frozen=True)
class Solution:
    time: np.ndarray  # s
    azimuth: np.ndarray  # degrees
    acceleration: np.ndarray  # (sensor, component, time), m/s2
    audit_time: np.ndarray  # s
    energy: np.ndarray  # (audit, term), J, in the whole ground
    summary: dict[str, Any]  # sizes, timings, penetration and energy error, as plain JSON values
    other_rings: np.ndarray | None = None  # (ring, sensor, component, time), for `other_radii`

    @property
    def rings(self) -> list[np.ndarray]:
        """The acceleration at each radius, in the order of `Sensors.distances`."""
        return [self.acceleration, *(() if self.other_rings is None else self.other_rings)]
