"""The changes to a starting profile that blows on one ring can show."""

import itertools

import numpy as np

from karstwave.models.ground.layering import is_saturated, rockhead, water_table
from karstwave.scenario.soil import THINNEST_LAYER
from karstwave.solver.layered import Profile

SCALES = np.geomspace(0.55, 1.8, 25)  # of the shear speeds, to scan

# Our assumptions: the prior's standard deviations, of logarithms but for the trigger.
_ALL_SPEEDS = 0.3
_ONE_SPEED = 0.06
_DRY_VP = 0.08
_DAMPING = 0.4
_INTERFACE = 0.12
_WATER_TABLE = 0.5
_TRIGGER = 0.0015  # s


class Adjustment:
    """Changes as standard normal deviates. Rock keeps its speeds.

    They are of all shear speeds, dry P speeds, damping and the trigger; then of each interface's
    depth; then of each layer's own shear speed.
    """

    def __init__(self, start: Profile) -> None:
        self.start = start
        self.is_soil = start.top < rockhead(start)
        self.is_dry = self.is_soil & ~is_saturated(start)
        self.is_water_table = start.top[1:] == water_table(start)
        self.size = 4 + 2 * len(start.top) - 1

    def __call__(self, deviates: np.ndarray) -> tuple[Profile, float]:
        """The profile, and the trigger's delay in s."""
        start = self.start
        count = len(self.start.top)
        speeds, dry_vp, damping, trigger = deviates[:4]
        factor = np.exp(self.is_soil * (_ALL_SPEEDS * speeds + _ONE_SPEED * deviates[-count:]))
        spread = np.where(self.is_water_table, _WATER_TABLE, _INTERFACE)
        top = start.top * np.exp(np.append(0, spread * deviates[4:-count]))
        least = THINNEST_LAYER * np.arange(count)
        vp = start.vp * np.where(self.is_dry, factor * np.exp(_DRY_VP * dry_vp), 1)
        profile = Profile(
            least + np.maximum.accumulate(top - least),
            start.vs * factor,
            np.maximum(vp, 1.42 * start.vs * factor),
            start.density,
            start.damping_ratio * np.exp(self.is_soil * _DAMPING * damping),
        )
        return profile, _TRIGGER * trigger

    def grid(self) -> list[np.ndarray]:
        """Deviates over the two unknowns that make false minima: speed, and the water table."""
        trials = []
        shifts = np.linspace(-2, 2, 9) if self.is_water_table.any() else [0]
        for scale, shift in itertools.product(SCALES, shifts):
            trials.append(np.zeros(self.size))
            trials[-1][0] = np.log(scale) / _ALL_SPEEDS
            trials[-1][4 : 4 + len(self.is_water_table)] = shift * self.is_water_table
        return trials
