"""Return mapping, against closed forms and an independent projection."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from karstwave.scenario.soil import Soil
from karstwave.solver.lanes import put, tensor_at
from karstwave.solver.mohr_coulomb import material_constants, may_yield, plastic_relief

from independent import return_by_complementarity

ROWS, COLUMNS = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
SOIL = Soil()
SINE, COSINE = np.sin(np.radians(25)), np.cos(np.radians(25))

# Whole numbers make equal principal stresses, and so edges, come up often.
principal_stresses = st.lists(st.integers(-12, 6), min_size=3, max_size=3).map(
    lambda s: 25e3 * np.array(s)
)
turns = st.integers(0, 999).map(
    lambda seed: Rotation.random(rng=seed).as_matrix() if seed else np.eye(3)
)


@numba.njit
def _map_back(lanes, screen, material):
    trial = tensor_at(lanes, 0)
    put(screen, 0, may_yield(trial, material))
    put(lanes, 0, trial - plastic_relief(trial, material))


def map_back(trial, soil=SOIL):
    """The returned stress, and whether the cheap test lets the trial stress through."""
    lanes, screen = np.repeat(trial[ROWS, COLUMNS], 8).astype(np.float32), np.empty(8, np.float32)
    _map_back(lanes, screen, material_constants(soil))
    stress = np.empty((3, 3))
    stress[ROWS, COLUMNS] = stress[COLUMNS, ROWS] = lanes[::8]
    return stress, screen[0] > 0


def excess(stress, soil):
    low, _, high = np.linalg.eigvalsh(stress)
    friction = np.radians(soil.friction_angle)
    return high - low + (high + low) * np.sin(friction) - 2 * soil.cohesion * np.cos(friction)


def test_pure_shear_returns_to_the_face():
    assert map_back(np.diag([1e5, 0, -1e5]))[0] == pytest.approx(
        30e3 * COSINE * np.diag([1, 0, -1]), abs=0.1
    )


def test_triaxial_compression_returns_to_its_edge():
    pressure = 2e5
    deviator = 6 * (pressure * SINE + 30e3 * COSINE) / (3 - SINE)
    expected = -pressure + deviator * np.array([1, 1, -2]) / 3
    assert map_back(np.diag([0, 0, -6e5]))[0] == pytest.approx(np.diag(expected), abs=0.2)


def test_triaxial_extension_returns_to_its_edge():
    pressure = 2e5
    deviator = 6 * (pressure * SINE + 30e3 * COSINE) / (3 + SINE)
    expected = -pressure + deviator * np.array([-1, -1, 2]) / 3
    assert map_back(np.diag([-3e5, -3e5, 0]))[0] == pytest.approx(np.diag(expected), abs=0.2)


@pytest.mark.parametrize("trial", [[2e5, 2e5, 2e5], [3e5, 1e5, 0]])
def test_tension_returns_to_the_apex(trial):
    assert map_back(np.diag(trial))[0] == pytest.approx(30e3 * COSINE / SINE * np.eye(3), abs=0.1)


def test_frictionless_soil_has_no_apex():
    stress, _ = map_back(np.diag([6e5, 5e5, 4e5]), Soil(friction_angle=0))
    assert stress == pytest.approx(np.diag([5.3e5, 5e5, 4.7e5]), abs=0.2)


@given(principal_stresses, turns, st.sampled_from([5, 25, 45]))
def test_associated_flow_is_the_closest_point(principal, turn, angle):
    soil, trial = Soil(friction_angle=angle, dilation_angle=angle), turn * principal @ turn.T
    assert map_back(trial, soil)[0] == pytest.approx(return_by_complementarity(trial, soil), abs=1)


@given(principal_stresses, turns, st.sampled_from([(0, 0), (25, 0), (40, 10)]))
def test_stress_inside_is_kept_and_stress_outside_lands_on_the_surface(principal, turn, angles):
    soil, trial = (
        Soil(friction_angle=angles[0], dilation_angle=angles[1]),
        turn * principal @ turn.T,
    )
    stress, screened = map_back(trial, soil)
    if excess(trial, soil) > 1:
        assert screened
        assert excess(stress, soil) == pytest.approx(0, abs=1)
    else:
        assert stress == pytest.approx(trial, abs=1)
