"""Elasticity and Mohr-Coulomb return mapping, on eight stress points at once.

Tension is positive. Tensors are packed as xx, yy, zz, yz, xz, xy. `material` holds what
`material_constants` makes.
"""

import math

import numpy as np

from karstwave.scenario.soil import Material
from karstwave.solver.compiling import inlined
from karstwave.solver.lanes import Lanes, if_positive, larger, pack, sqrt, unpack

LAME, SHEAR, SIN_FRICTION, SIN_DILATION, STRENGTH, APEX, CONE_SLOPE, YIELDS = range(8)
Constants = np.ndarray | tuple[float, ...]
_TINY = 1e-6  # Pa; keeps a division finite where the stress is isotropic


def material_constants(soil: Material) -> np.ndarray:
    friction, dilation = math.radians(soil.friction_angle), math.radians(soil.dilation_angle)
    constants = np.empty(8, np.float32)
    constants[[LAME, SHEAR]] = soil.lame_modulus, soil.shear_modulus
    constants[[SIN_FRICTION, SIN_DILATION]] = math.sin(friction), math.sin(dilation)
    constants[STRENGTH] = soil.cohesion * math.cos(friction)
    constants[APEX] = soil.cohesion / math.tan(friction) if friction else 0  # never reached at 0
    constants[CONE_SLOPE] = math.sqrt(1 + math.sin(friction) ** 2 / 3)
    constants[YIELDS] = soil.model != "elastic"
    return constants


@inlined
def _isotropic(value: Lanes) -> Lanes:
    return pack((value, value, value, 0, 0, 0))


@inlined
def _trace(tensor: Lanes) -> Lanes:
    xx, yy, zz, _, _, _ = unpack(tensor)
    return xx + yy + zz


@inlined
def _contract(a: Lanes, b: Lanes) -> Lanes:
    xx, yy, zz, yz, xz, xy = unpack(a * b)
    return xx + yy + zz + 2 * (yz + xz + xy)


@inlined
def _square(tensor: Lanes) -> Lanes:
    xx, yy, zz, yz, xz, xy = unpack(tensor)
    return pack(
        (
            xx * xx + xy * xy + xz * xz,
            xy * xy + yy * yy + yz * yz,
            xz * xz + yz * yz + zz * zz,
            xy * xz + yz * (yy + zz),
            xy * yz + xz * (xx + zz),
            xz * yz + xy * (xx + yy),
        )
    )


@inlined
def _mean_and_deviator(stress: Lanes) -> tuple[Lanes, Lanes]:
    mean = _trace(stress) * (1 / 3)
    xx, yy, zz, yz, xz, xy = unpack(stress)
    return mean, pack((xx - mean, yy - mean, zz - mean, yz, xz, xy))


@inlined
def elastic_stress(by_x: Lanes, by_y: Lanes, by_z: Lanes, lame: Lanes, shear: Lanes) -> Lanes:
    """Hooke's law, from the displacement vector's derivatives by x, y and z."""
    xx, yx, zx = unpack(by_x)
    xy, yy, zy = unpack(by_y)
    xz, yz, zz = unpack(by_z)
    swelling, twice = lame * (xx + yy + zz), 2 * shear
    return pack(
        (
            swelling + twice * xx,
            swelling + twice * yy,
            swelling + twice * zz,
            shear * (yz + zy),
            shear * (xz + zx),
            shear * (xy + yx),
        )
    )


@inlined
def work_density(stress: Lanes, other: Lanes, material: Constants) -> Lanes:
    """The work of `stress` through the elastic strain of `other`, J/m3."""
    lame, shear = material[LAME], material[SHEAR]
    coupling = lame / (3 * lame + 2 * shear)
    return (_contract(stress, other) - coupling * _trace(stress) * _trace(other)) * (0.5 / shear)


@inlined
def may_yield(stress: Lanes, material: Constants) -> Lanes:
    """Positive outside the widest cone inside the hexagon: a test that needs no eigenvalues."""
    mean, deviator = _mean_and_deviator(stress)
    room = material[STRENGTH] - material[SIN_FRICTION] * mean
    slope = material[CONE_SLOPE]
    return _contract(deviator, deviator) * (0.5 * slope * slope) - room * abs(room)


@inlined
def _lone_principal(deviator: Lanes) -> tuple[Lanes, Lanes]:
    """The eigenvalue furthest from the other two, and the projector on its direction.

    The other two may coincide, as they do under the hammer, but this one is always well defined.
    """
    scale = sqrt(_contract(deviator, deviator) * (1 / 6)) + _TINY
    unit = deviator * (1 / scale)
    squared = _square(unit)
    determinant = _contract(squared, unit) * (1 / 3)
    # Newton's method on x^3 - 3x = |determinant|, whose largest root lies between sqrt(3) and 2.
    root = 1.7320508 + 0.1339746 * abs(determinant)
    for _ in range(2):
        root = (2 * root * root * root + abs(determinant)) / (3 * root * root - 3)
    root = if_positive(determinant, root, -root)
    projector = (squared + root * unit + _isotropic(root * root - 3)) * (1 / (3 * root * root - 3))
    return root * scale, projector


@inlined
def _flow(stress: Lanes, major: Lanes, minor: Lanes, material: Constants) -> Lanes:
    """Return principal stresses to the plane on which `major` and `minor` weigh the extremes."""
    friction, dilation = material[SIN_FRICTION], material[SIN_DILATION]
    normal = (1 + friction) * major - (1 - friction) * minor
    strain = (1 + dilation) * major - (1 - dilation) * minor
    relief = 2 * material[SHEAR] * strain + 2 * material[LAME] * dilation
    a, b, c = unpack(normal * stress)
    d, e, f = unpack(normal * relief)
    return stress - relief * (larger(a + b + c - 2 * material[STRENGTH], 0) / (d + e + f))


@inlined
def _return_principal(s1: Lanes, s2: Lanes, s3: Lanes, material: Constants) -> Lanes:
    """Return s1 >= s2 >= s3 to a face of the hexagonal cone, else to an edge, else to its apex."""
    first, last = pack((1, 0, 0)), pack((0, 0, 1))
    on_face = _flow(pack((s1, s2, s3)), first, last, material)
    upper, lower = 0.5 * (s1 + s2), 0.5 * (s2 + s3)
    dilation = material[SIN_DILATION]
    on_edge = if_positive(
        (1 - dilation) * (s1 - s2) - (1 + dilation) * (s2 - s3),
        _flow(pack((s1, lower, lower)), first, pack((0, 0.5, 0.5)), material),
        _flow(pack((upper, upper, s3)), pack((0.5, 0.5, 0)), last, material),
    )
    e1, _, e3 = unpack(on_edge)
    f1, f2, f3 = unpack(on_face)
    on_edge = if_positive(e3 - e1, material[APEX], on_edge)
    return if_positive(larger(f2 - f1, f3 - f2), on_edge, on_face)


@inlined
def plastic_relief(trial: Lanes, material: Constants) -> Lanes:
    """What yielding takes off the `trial` stress: exactly zero inside the yield surface."""
    mean, deviator = _mean_and_deviator(trial)
    lone, along = _lone_principal(deviator)
    across = _isotropic(1) - along
    # What remains is a pure shear across the lone direction, with Mohr's circle of this radius.
    shear = deviator - lone * along + (0.5 * lone) * across
    radius = sqrt(0.5 * _contract(shear, shear))
    single, centre = mean + lone, mean - 0.5 * lone
    high, low = centre + radius, centre - radius
    ordered = if_positive(lone, pack((single, high, low)), pack((high, low, single)))
    s1, s2, s3 = unpack(ordered)
    r1, r2, r3 = unpack(ordered - _return_principal(s1, s2, s3, material))
    single, high, low = unpack(if_positive(lone, pack((r1, r2, r3)), pack((r3, r1, r2))))
    return (
        single * along
        + (0.5 * (high + low)) * across
        + (0.5 * (high - low) / (radius + _TINY)) * shear
    )
