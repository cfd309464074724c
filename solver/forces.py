"""The kernel that turns nodal displacements into the soil's internal forces.

It takes eight elements at a time from gather to scatter, so that everything in between stays in the
first-level cache. `symmetry` explains the blocks, and `batches` lays out the arrays.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from karstwave.solver.compiling import inlined, kernel, subroutine
from karstwave.solver.lanes import (
    WIDTH,
    Lanes,
    any_positive,
    gather,
    pack,
    put,
    scalar_at,
    scatter_add,
    tensor_at,
    total,
    unpack,
    vector_at,
)
from karstwave.solver.mohr_coulomb import (
    LAME,
    SHEAR,
    YIELDS,
    elastic_stress,
    may_yield,
    plastic_relief,
    work_density,
)
from karstwave.solver.symmetry import BLOCKS, CENTROID, POINTS, SLOTS, SPARE_SLOT, WEIGHTS

POINT_COUNT = len(POINTS)


class Elements(NamedTuple):
    """Elements in batches of eight, and the state of their soil."""

    read_nodes: np.ndarray  # (batch, 32, 8): the rows of the displacement to gather
    write_nodes: np.ndarray  # (batch, 32, 8): the rows of the force to add to
    ghost_rows: np.ndarray  # (ghost, 2): a row of the force, and the node that it stands in for
    first_frame: np.ndarray  # (batch + 1): one frame for a straight batch, 21 for a curved one
    frames: np.ndarray  # (frame, 3, 3, 8): the gradient of each of the element's three axes
    volumes: np.ndarray  # (frame, 8): the Jacobian's determinant, times the element's weight
    materials: np.ndarray  # (batch, 8): the constants of the one material that each batch is of
    relieved: np.ndarray  # (batch, 21, 6, 8): stress shed by yielding so far; empty if elastic
    has_yielded: np.ndarray  # (batch)
    # Where materials with different damping meet; see `Nodes.excess`. Else both are empty.
    ghost_excess: np.ndarray  # (ghost): its share of damping, less that of its node
    excess: np.ndarray  # (rows, 4)


@inlined
def _hadamard(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a, b, c, d = a + b, a - b, c + d, c - d
    return a + c, b + d, a - c, b - d


@inlined
def _get_four(vectors: np.ndarray, at: int, step: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a, b = vector_at(vectors, at), vector_at(vectors, at + step)
    return a, b, vector_at(vectors, at + 2 * step), vector_at(vectors, at + 3 * step)


@inlined
def _put_four(vectors: np.ndarray, at: int, step: int, four: tuple[Lanes, ...]) -> None:
    put(vectors, at, four[0])
    put(vectors, at + step, four[1])
    put(vectors, at + 2 * step, four[2])
    put(vectors, at + 3 * step, four[3])


@inlined
def _transform_points(at_points: np.ndarray) -> None:
    for point in range(0, CENTROID, 4):
        for slot in range(3 * point, 3 * point + 3):
            _put_four(at_points, slot, 3, _hadamard(*_get_four(at_points, slot, 3)))


@inlined
def _differentiate(at_nodes: np.ndarray, at_points: np.ndarray) -> None:
    """Derivatives along each axis at each point. Four rows at a time fill the registers."""
    for block in range(4):
        for row in range(0, 16, 4):
            a = b = c = d = pack((0, 0, 0))
            for orbit in range(8):
                value = vector_at(at_nodes, 4 * orbit + block)
                a += BLOCKS[block, row, orbit] * value
                b += BLOCKS[block, row + 1, orbit] * value
                c += BLOCKS[block, row + 2, orbit] * value
                d += BLOCKS[block, row + 3, orbit] * value
            put(at_points, SLOTS[block, row], a)
            put(at_points, SLOTS[block, row + 1], b)
            put(at_points, SLOTS[block, row + 2], c)
            put(at_points, SLOTS[block, row + 3], d)
    _transform_points(at_points)


@inlined
def _integrate(at_points: np.ndarray, at_nodes: np.ndarray) -> None:
    """The transpose of `_differentiate`."""
    _transform_points(at_points)
    for block in range(4):
        for orbit in range(0, 8, 4):
            a = b = c = d = pack((0, 0, 0))
            for row in range(16):
                value = vector_at(at_points, SLOTS[block, row])
                a += BLOCKS[block, row, orbit] * value
                b += BLOCKS[block, row, orbit + 1] * value
                c += BLOCKS[block, row, orbit + 2] * value
                d += BLOCKS[block, row, orbit + 3] * value
            _put_four(at_nodes, 4 * orbit + block, 4, (a, b, c, d))


@inlined
def _stress_at(
    at_points: np.ndarray, point: int, frames: np.ndarray, frame: int, lame: Lanes, shear: Lanes
) -> Lanes:
    a, b, c = (
        vector_at(at_points, 3 * point),
        vector_at(at_points, 3 * point + 1),
        vector_at(at_points, 3 * point + 2),
    )
    ax, ay, az = unpack(vector_at(frames, 3 * frame))
    bx, by, bz = unpack(vector_at(frames, 3 * frame + 1))
    cx, cy, cz = unpack(vector_at(frames, 3 * frame + 2))
    by_x, by_y, by_z = a * ax + b * bx + c * cx, a * ay + b * by + c * cy, a * az + b * bz + c * cz
    return elastic_stress(by_x, by_y, by_z, lame, shear)


@inlined
def _traction(stress: Lanes, normal: Lanes) -> Lanes:
    xx, yy, zz, yz, xz, xy = unpack(stress)
    x, y, z = unpack(normal)
    return x * pack((xx, xy, xz)) + y * pack((xy, yy, yz)) + z * pack((xz, yz, zz))


@inlined
def _respond(
    elements: Elements, batch: int, at_points: np.ndarray, audit: bool
) -> tuple[Lanes, Lanes]:
    """Turn derivatives into weighted tractions. Returns the strain energy and the plastic work."""
    _, _, _, first_frame, frames, volumes, materials, relieved, has_yielded, _, _ = elements
    of = materials[batch]
    material = of[0], of[1], of[2], of[3], of[4], of[5], of[6], of[7]  # in registers
    can_yield = len(relieved) > 0 and material[YIELDS] > 0
    lame, shear = pack((material[LAME],)), pack((material[SHEAR],))
    first, curved = first_frame[batch], first_frame[batch + 1] - first_frame[batch] > 1
    stored = dissipated = pack((0,))
    for point in range(POINT_COUNT):
        frame, state = first + point * curved, POINT_COUNT * batch + point
        volume = WEIGHTS[point] * scalar_at(volumes, frame)
        stress = _stress_at(at_points, point, frames, frame, lame, shear)
        if can_yield:
            if has_yielded[batch]:
                stress -= tensor_at(relieved, state)
            if any_positive(may_yield(stress, material)):
                relief = plastic_relief(stress, material)
                stress -= relief
                put(relieved, state, tensor_at(relieved, state) + relief)
                has_yielded[batch] = True
                dissipated += volume * work_density(stress, relief, material)
        if audit:
            stored += 0.5 * volume * work_density(stress, stress, material)
        stress *= volume
        for axis in range(3):
            normal = vector_at(frames, 3 * frame + axis)
            put(at_points, 3 * point + axis, _traction(stress, normal))
    return stored, dissipated


@subroutine
def _add_forces(
    elements: Elements, start: int, stop: int, u: np.ndarray, force: np.ndarray, audit: bool
) -> tuple[float, float]:
    read_nodes, write_nodes = elements.read_nodes, elements.write_nodes
    at_nodes = np.empty((32, 3, WIDTH), np.float32)
    at_points = np.zeros((SPARE_SLOT + 1, 3, WIDTH), np.float32)
    stored = dissipated = pack((0,))
    for batch in range(start, stop):
        for node in range(0, 32, 4):
            row = 32 * batch + node
            a, b = gather(u, read_nodes, row), gather(u, read_nodes, row + 1)
            c, d = gather(u, read_nodes, row + 2), gather(u, read_nodes, row + 3)
            _put_four(at_nodes, node, 1, _hadamard(a, b, c, d))
        _differentiate(at_nodes, at_points)

        energy, work = _respond(elements, batch, at_points, audit)
        stored += energy
        dissipated += work

        _integrate(at_points, at_nodes)
        for node in range(0, 32, 4):
            row = 32 * batch + node
            a, b, c, d = _hadamard(*_get_four(at_nodes, node, 1))
            scatter_add(force, write_nodes, row, a)
            scatter_add(force, write_nodes, row + 1, b)
            scatter_add(force, write_nodes, row + 2, c)
            scatter_add(force, write_nodes, row + 3, d)
    return total(stored), total(dissipated)


@kernel(parallel=True)
def add_internal_forces(
    elements: Elements, spans: np.ndarray, u: np.ndarray, force: np.ndarray, audit: bool
) -> tuple[float, float]:
    """Add the internal forces (N) for displacements `u` (m) to `force`; both are (rows, 4).

    Each thread takes one row of `spans`, a range of batches. Returns the strain energy if `audit`
    is set, and the plastic work of this call (J).
    """
    stored = dissipated = 0.0
    for part in prange(len(spans)):
        energies = _add_forces(elements, spans[part, 0], spans[part, 1], u, force, audit)
        stored += energies[0]
        dissipated += energies[1]
    for index, (ghost, node) in enumerate(elements.ghost_rows):
        for axis in range(3):
            if len(elements.excess):
                elements.excess[node, axis] += elements.ghost_excess[index] * force[ghost, axis]
            force[node, axis] += force[ghost, axis]
            force[ghost, axis] = 0
    return stored, dissipated
