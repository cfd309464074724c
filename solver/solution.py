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
    return np.arange(sensors.count) * 360 / sensors.count


@dataclass(frozen=True)
class Solution:
    time: np.ndarray  # s
    azimuth: np.ndarray  # degrees
    acceleration: np.ndarray  # (sensor, component, time), m/s2
    audit_time: np.ndarray  # s
    energy: np.ndarray  # (audit, term), J, in the whole ground
    summary: dict[str, Any]  # sizes, timings, penetration and energy error, as plain JSON values
