"""Extra mass for the smallest elements of bedrock, which would otherwise set the pace of a solve.

Rock under soil barely moves, so a little more inertia at its surface barely changes its echo.
"""

import math
from collections.abc import Sequence

import numpy as np

from karstwave.meshing.mesh import Mesh
from karstwave.scenario.soil import Material
from karstwave.solver import symmetry

_ECHO_ERROR = 0.003  # of a plane P wave from the rock, at the dominant frequency
_ROCK = 3.0  # times as fast in shear. Saturated soil is fast only in compression, and does move
_MOST = 25.0  # times an element's own mass


def thickness(mesh: Mesh) -> np.ndarray:
    """Each element's least extent, m, in the measure that its top frequency goes by."""
    least = np.empty(len(mesh.tetrahedra))
    for chosen, at in [(~mesh.curved, symmetry.POINTS[:1]), (mesh.curved, symmetry.POINTS)]:
        jacobians = mesh.jacobians(at, symmetry.AXES, chosen)
        least[chosen] = np.linalg.svd(jacobians, compute_uv=False).min(axis=(1, 2))
    return least


def ballast(mesh: Mesh, layers: Sequence[Material], kinds: np.ndarray) -> np.ndarray:
    """A factor on each element's mass: 1, except in a last layer of rock."""
    plan, factors, (*soils, rock) = mesh.plan, np.ones(len(kinds)), layers
    if not soils or rock.s_speed < _ROCK * max(soil.s_speed for soil in soils):
        return factors
    centres, chosen = mesh.points[mesh.tetrahedra].mean(axis=1), kinds == len(soils)
    for cavity in plan.cavities:  # a roof does move, so its mass must be right
        from_centre = centres - cavity.centre
        chosen &= (from_centre[:, 2] < 0) | (np.hypot(*from_centre[:, :2].T) > cavity.reach)
    if not chosen.any():
        return factors

    # A mass m for each unit of area turns the echo by 2 w m Z_soil / Z_rock^2 radians.
    w = 2 * math.pi * min(layer.s_speed for layer in layers) / plan.wavelength
    of_soil, of_rock = (one.density * one.p_speed for one in (soils[-1], rock))
    area = plan.share * math.pi * plan.clear_radius**2
    allowed = _ECHO_ERROR * of_rock**2 / (2 * w * of_soil) * area
    thin, mass = thickness(mesh)[chosen], rock.density * np.abs(mesh.signed_volumes()[chosen])
    for target in np.quantile(thin, np.linspace(0.9, 0, 46)):  # the last adds nothing
        factors[chosen] = ((target / thin) ** 2).clip(1, _MOST)
        if (factors[chosen] - 1) @ mass <= allowed:
            break
    return factors
