"""The time step: as long as accuracy allows, and measured to be stable."""

import math

import numpy as np

from karstwave.meshing.band import dominant_frequency
from karstwave.meshing.plan import COARSENESS
from karstwave.scenario.case import Case
from karstwave.scenario.physics import Hammer
from karstwave.solver.batches import Batches
from karstwave.solver.ground import Ground
from karstwave.solver.nodes import RELAXATION_TIME
from karstwave.solver.spectrum import eigenvalue_bound
from karstwave.solver.substeps import StiffZone, cheapest_cutoff, element_frequencies

_RADIANS_PER_STEP = 0.1  # at the dominant frequency
_STEPS_PER_IMPACT = 15


def stiffening(ground: Ground) -> float:
    """How much faster damping makes the highest frequencies."""
    return math.sqrt(1 + ground.retardation / RELAXATION_TIME)


def accurate_step(case: Case) -> float:
    """The longest step, s, that follows the recorded waves and the hammer's impact."""
    step = _RADIANS_PER_STEP / dominant_frequency(case)
    if isinstance(hammer := case.source, Hammer):
        impedance = case.soil.density * case.soil.p_speed * math.pi * hammer.diameter**2 / 4
        step = min(step, hammer.mass / impedance / _STEPS_PER_IMPACT)
    return step * min(COARSENESS[case.mesh.accuracy], 1)


def stiff_zone(ground: Ground, longest_step: float, threads: int) -> StiffZone:
    """The zone that makes stepping cheapest, given that steps need not be any longer."""
    frequencies, lowest = element_frequencies(ground), 2 / (longest_step * stiffening(ground))
    zone = StiffZone(
        ground, frequencies, cheapest_cutoff(frequencies, frequencies.max(), lowest), threads
    )
    if not zone.elements:
        return zone
    # Plan again with the top frequency as measured, so that no pass is spent on a poor estimate.
    cutoff = cheapest_cutoff(frequencies, 1.01 * zone.top_frequency, lowest)
    return StiffZone(ground, frequencies, cutoff, threads)


def stable_step(ground: Ground, batches: Batches, zone: StiffZone) -> float:
    """The longest step, s, at which leapfrog is stable with this zone."""
    rows, kick = batches.rows_of(zone.batches.nodes), zone.batches.field()
    lumped = batches.field(ground.free_to_move() / ground.mass[:, None])

    def inverse_mass(force: np.ndarray) -> np.ndarray:
        acceleration = lumped * force
        kick[: len(rows)] = acceleration.take(rows, axis=0)
        zone.restrain(kick)
        acceleration[rows] = kick[: len(rows)]
        return acceleration

    highest = eigenvalue_bound(
        batches.forces, inverse_mass, batches.field(np.sqrt(ground.mass)[:, None])
    )
    return 2 / math.sqrt(highest) / stiffening(ground)
