"""What strikes the ground.

A source acts on the stiff zone's kick: one step's change of velocity (rows, 4), in m/s.
"""

import math

import numpy as np

from karstwave.scenario.physics import GRAVITY, Force, Hammer
from karstwave.solver.contact import Contact
from karstwave.solver.substeps import StiffZone

Z = 2


class PointLoad:
    penetration = None

    def __init__(self, force: Force, zone: StiffZone, share: float, step: float) -> None:
        self._force, self._zone, self._share, self._step = force, zone, share, step
        self.onset = force.delay - 2.7 * force.width  # s; until then it is under 0.1% of its peak
        self.work = 0.0  # J, done on the meshed ground

    def strike(
        self, time: float, depth: np.ndarray, velocity: np.ndarray, kick: np.ndarray
    ) -> None:
        """Add the load to `kick`, and restrain that."""
        force, at = self._force, (self._zone.footprint[0], Z)
        load = -self._share * force.peak * math.exp(-(((time - force.delay) / force.width) ** 2))
        kick[at] += self._step * load * self._zone.inverse_mass[at]
        self._zone.restrain(kick)
        self.work += self._step * load * float(velocity[at] + kick[at] / 2)


class FallingHammer:
    """A rigid mass that pushes nodes out of its way, and never pulls them."""

    onset = 0.0

    def __init__(self, hammer: Hammer, zone: StiffZone, share: float, step: float) -> None:
        self._zone, self._under, self._step = zone, (zone.footprint, Z), step
        self._mass = share * hammer.mass
        giving = [-self._response(unit)[self._under] for unit in np.eye(len(zone.footprint))]
        self._contact = Contact(np.array(giving, float) + 1 / self._mass)
        self._first_blow = True
        self.height = 0.0  # m
        self.velocity = -hammer.impact_speed + GRAVITY * step / 2  # m/s, half a step earlier
        self.penetration = 0.0  # m, at the deepest point of the first blow
        self.work = 0.0  # J, done on the meshed ground

    def _response(self, impulse: np.ndarray) -> np.ndarray:
        """The zone's kick from downward impulses (N s) on the nodes under the hammer."""
        kick = self._zone.batches.field()
        kick[self._under] = -impulse * self._zone.inverse_mass[self._under]
        self._zone.restrain(kick)
        return kick

    def strike(
        self, time: float, depth: np.ndarray, velocity: np.ndarray, kick: np.ndarray
    ) -> None:
        """Restrain `kick`, and add what keeps the nodes at `depth` (m) out of the hammer."""
        self._zone.restrain(kick)
        self.velocity -= GRAVITY * self._step
        before, gap = velocity[self._under].astype(float), self.height + depth.astype(float)
        closing = before + kick[self._under] - self.velocity - gap / self._step
        if closing.max() > 0:
            impulse = self._contact.impulses(closing)
            kick += self._response(impulse)
            self.velocity += float(impulse.sum()) / self._mass
            self.work -= float(impulse @ (before + kick[self._under] / 2))
        self.height += self._step * self.velocity
        self._first_blow &= self.velocity < 0
        if self._first_blow:
            self.penetration = -self.height
