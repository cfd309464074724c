"""A ring, a low-pass and a record length that suit a profile. The rules are our assumptions.

In the paper's soil they give about the paper's 10 m, 20 Hz and 0.3 s.
"""

import math
from typing import Any

import numpy as np

from karstwave.scenario.physics import Hammer
from karstwave.scenario.settings import Scenario
from karstwave.solver.layered import Profile

_WAVELENGTH = 3.0  # m, at the low-pass: short enough for a cavity of 4 m to echo
_LOWPASS = 10, 80  # Hz
_RADIUS = 10, 20  # m


def duration_for(profile: Profile, sensors: dict[str, Any], scenario: Scenario) -> float:
    """s, for a shear wave's echo from the deepest cavity to pass the ring."""
    cover = max((cavity.cover for cavity in scenario.campaign.cavities()), default=8)
    path = 2 * math.hypot(sensors["radius"] / 2, cover)
    # A surface wave may be slower than that echo, over stiffer ground.
    travel = max(path / profile.mean_vs(cover), 1.5 * sensors["radius"] / profile.mean_vs(2))
    pulse = 1 / (sensors["lowpass"] or _LOWPASS[1]) + scenario.source.launch_time
    return math.ceil(100 * (travel + pulse)) / 100


def sensors_for(profile: Profile, highest: float, scenario: Scenario) -> dict[str, Any]:
    """The `[sensors]` table, for ground that is known up to the frequency `highest`, Hz."""
    vs = profile.mean_vs(5)
    # A Gaussian low-pass still lets half the amplitude by at 1.4 times its frequency.
    lowpass = 5.0 * round(np.clip(min(vs / _WAVELENGTH, highest / 1.4), *_LOWPASS) / 5)
    clear = 2 * scenario.source.diameter if isinstance(scenario.source, Hammer) else 0
    sensors: dict[str, Any] = {
        "radius": max(float(np.clip(round(1.5 * vs / lowpass), *_RADIUS)), clear),
        "count": scenario.sensors.count,
        "interval": 0.001 if lowpass <= 50 else 0.0005,
        "lowpass": lowpass,
    }
    if scenario.sensors.other_radii:
        sensors["other_radii"] = list(scenario.sensors.other_radii)
    return sensors | {"duration": duration_for(profile, sensors, scenario)}
