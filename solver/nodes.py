"""The kernels that move nodes: leapfrog in time, with damping and absorption."""

from typing import NamedTuple

import numpy as np
from numba import prange

from karstwave.solver.compiling import kernel, subroutine
from karstwave.solver.lanes import if_positive, pack, put, scalar_at, total

RELAXATION_TIME = 0.5e-3  # s, of the standard linear solid
_STILL = 1e-18  # m/s or N; less is taken as zero, as subnormal numbers are slow


class Nodes(NamedTuple):
    """The state of every node. Each field is (rows, 4) float32: x, y, z and an unused zero."""

    displacement: np.ndarray  # at this step
    velocity: np.ndarray  # half a step earlier
    force: np.ndarray  # internal, as the soil model returns it
    memory: np.ndarray  # the force, lagging by the relaxation time; half a step earlier
    mobility: np.ndarray  # change of velocity per unit of force in one step; 0 where held
    dashpot: np.ndarray


@subroutine
def _advance_range(
    nodes: Nodes, start: int, stop: int, step: float, retardation: float
) -> tuple[float, float]:
    displacement, velocity, force, memory, mobility, dashpot = nodes
    damped = absorbed = zero = pack((0,))
    for i in range(start // 2, stop // 2):  # two rows fill the lanes
        v, drag, internal = scalar_at(velocity, i), scalar_at(dashpot, i), scalar_at(force, i)
        viscous = zero
        if retardation:
            lagging = scalar_at(memory, i)
            rate = (internal - lagging) * (1 / (RELAXATION_TIME + step / 2))
            put(memory, i, lagging + step * rate)
            viscous = retardation * rate
        kick = -scalar_at(mobility, i) * (internal + viscous + drag * v)
        mean = v + 0.5 * kick
        damped += viscous * mean
        absorbed += drag * mean * mean
        v += kick
        v = if_positive(abs(v) - _STILL, v, zero)
        put(velocity, i, v)
        put(displacement, i, scalar_at(displacement, i) + step * v)
        put(force, i, zero)
    return step * total(damped), step * total(absorbed)


@kernel(parallel=True)
def advance(
    nodes: Nodes, spans: np.ndarray, step: float, retardation: float
) -> tuple[float, float]:
    """Take one step on the even ranges of rows in `spans`, one to a thread, and clear the force.

    Returns the work (J) that went into damping, and into the absorbing margin.
    """
    damped = absorbed = 0.0
    for part in prange(len(spans)):
        works = _advance_range(nodes, spans[part, 0], spans[part, 1], step, retardation)
        damped += works[0]
        absorbed += works[1]
    return damped, absorbed


@kernel(parallel=True)
def take_rows(field: np.ndarray, rows: np.ndarray, less: np.ndarray, out: np.ndarray) -> None:
    """`out = field[rows] - less`, on every thread."""
    for i in prange(len(rows)):
        for axis in range(4):
            out[i, axis] = field[rows[i], axis] - less[i, axis]


@kernel(parallel=True)
def amend(
    nodes: Nodes,
    rows: np.ndarray,
    before: np.ndarray,
    kick: np.ndarray,
    lagging: np.ndarray,
    step: float,
) -> float:
    """Redo the last step for `rows`, with another `kick` on the velocity from `before` it.

    `lagging` is their memory from then. Returns the extra damping work per second of retardation.
    """
    displacement, velocity, memory = nodes.displacement, nodes.velocity, nodes.memory
    work = 0.0
    for i in prange(len(rows)):
        row, own = rows[i], np.float32(0)
        for axis in range(3):
            change = before[i, axis] + kick[i, axis] - velocity[row, axis]
            velocity[row, axis] = before[i, axis] + kick[i, axis]
            displacement[row, axis] += np.float32(step) * change
            own += (memory[row, axis] - lagging[i, axis]) * change
        work += float(own)
    return work / 2
