"""The element, and the fast kernel against its plain twin in scikit-fem."""

import itertools
import math

import numpy as np
import pytest
import skfem
from scipy.linalg import eigh
from skfem.models.elasticity import linear_elasticity

from karstwave.meshing.mesh import EDGES, Mesh
from karstwave.scenario.soil import Soil
from karstwave.solver import element
from karstwave.solver.batches import Batches
from karstwave.solver.compiling import using_threads
from karstwave.solver.ground import Ground

from helpers import SMALL_HAMMER, box_mesh, make_case, mesh_of, misfit

SOIL = Soil()
WITH_CAVITY = make_case(SMALL_HAMMER, cavity=[{"offset": 1, "cover": 2, "diameter": 3}])


def assembled(mesh):
    """scikit-fem's stiffness matrix, on its own curved mapping."""
    straight = skfem.MeshTet2.from_mesh(
        skfem.MeshTet(mesh.points.T.copy(), mesh.tetrahedra.T.copy())
    )
    places = straight.doflocs.copy()
    places[:, straight.dofs.element_dofs[4:]] += mesh.bulges.T
    rule = element.STRESS_POINTS[:, 1:].T, element.STRESS_WEIGHTS
    basis = skfem.Basis(
        skfem.MeshTet2(places, straight.t),
        skfem.ElementVector(element.ElementTetLumped32()),
        quadrature=rule,
    )
    return linear_elasticity(SOIL.lame_modulus, SOIL.shear_modulus).assemble(basis)


def kernel_forces(ground, u, threads=1):
    batches, forces = Batches.lay_out(ground, np.ones(len(ground.cells)), threads), np.empty_like(u)
    with using_threads(threads):
        forces[batches.nodes] = batches.forces(batches.field(u))[: len(u), :3]
    return forces


def test_each_shape_function_belongs_to_one_node():
    assert element.shape_values(element.NODES) == pytest.approx(np.eye(32), abs=1e-10)


def test_every_cubic_is_reproduced():
    points = np.random.default_rng(0).dirichlet(np.ones(4), 20)
    for corners in itertools.combinations_with_replacement(range(4), 3):
        at_nodes = element.NODES[:, corners].prod(axis=1)
        assert element.shape_values(points) @ at_nodes == pytest.approx(
            points[:, corners].prod(axis=1)
        )


@pytest.mark.parametrize(
    "points, weights",
    [(element.NODES, element.MASS_WEIGHTS), (element.STRESS_POINTS, element.STRESS_WEIGHTS)],
)
def test_both_rules_integrate_quartics_exactly(points, weights):
    for powers in itertools.product(range(5), repeat=4):
        if sum(powers) == 4:
            exact = math.prod(map(math.factorial, powers)) / math.factorial(7)
            assert weights @ (points**powers).prod(axis=1) == pytest.approx(exact, rel=1e-12)


def test_only_rigid_motion_is_free_of_energy():
    box = box_mesh(1)
    single = Mesh(box.plan, box.points[box.tetrahedra[0]], np.array([[0, 1, 2, 3]]))
    energies = eigh(assembled(single).toarray(), eigvals_only=True)
    assert (energies < 1e-9 * energies[-1]).sum() == 6


def test_kernel_matches_the_assembled_operator_on_curved_and_straight_elements():
    whole = mesh_of(WITH_CAVITY)
    near = np.linalg.norm(
        whole.points[whole.tetrahedra].mean(axis=1) - [1, 0, -2], axis=1
    ).argsort()[:101]
    used, corners = np.unique(whole.tetrahedra[near], return_inverse=True)
    mesh = Mesh(whole.plan, whole.points[used], corners.reshape(-1, 4))
    assert 10 < mesh.curved.sum() < 90
    ground = Ground.discretise(mesh, SOIL)
    u = np.random.default_rng(1).normal(size=ground.positions.shape)
    assert misfit(kernel_forces(ground, u).ravel(), assembled(mesh) @ u.ravel()) < 1e-6


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_change_nothing_but_rounding(threads):
    ground = Ground.discretise(mesh_of(WITH_CAVITY), SOIL)
    u = np.random.default_rng(2).normal(size=ground.positions.shape)
    assert misfit(kernel_forces(ground, u, threads), kernel_forces(ground, u)) < 1e-6


def test_curved_walls_restore_the_volume_that_flat_facets_lose():
    mesh = mesh_of(WITH_CAVITY)
    on_wall = mesh.bulges.any(axis=2)
    in_face = [
        [set(edge) <= set(face) for edge in EDGES] for face in itertools.combinations(range(4), 3)
    ]
    faceted = 0.0
    for face, edges in zip(itertools.combinations(range(4), 3), in_face, strict=True):
        triangles = mesh.points[mesh.tetrahedra[on_wall[:, edges].all(axis=1)][:, face]]
        faceted += np.abs(np.linalg.det(triangles - WITH_CAVITY.cavity[0].centre)).sum() / 6
    ground = Ground.discretise(mesh, SOIL)
    hollow = faceted + np.abs(mesh.signed_volumes()).sum() - ground.mass.sum() / SOIL.density
    half_sphere = np.pi / 12 * 3**3
    assert abs(hollow - half_sphere) < (half_sphere - faceted) / 8


def test_a_standing_wave_converges_at_fourth_order_or_better():
    # Phase error is of sixth order, so on meshes this coarse the slope is somewhat above four.
    soil, errors, divisions = Soil(poisson_ratio=0), [], [3, 4, 6]
    frequency = 2 * np.pi * soil.p_speed
    for count in divisions:
        ground = Ground.discretise(box_mesh(count), soil)
        batches = Batches.lay_out(ground, np.ones(len(ground.cells)))
        mode = batches.field(np.cos(2 * np.pi * ground.positions[:, :1]) * [1, 0, 0])
        mass, inverse_mass = (
            batches.field(ground.mass[:, None]),
            batches.field(1 / ground.mass[:, None]),
        )
        step, u, worst = 0.002 / frequency, mode.copy(), 0.0
        velocity = step / 2 * inverse_mass * batches.forces(u)
        for index in range(1, 1500):
            velocity -= step * inverse_mass * batches.forces(u)
            u += step * velocity
            worst = max(worst, np.sum(mass * (u - mode * np.cos(frequency * step * index)) ** 2))
        errors.append(np.sqrt(worst))
    assert -np.polyfit(np.log(divisions), np.log(errors), 1)[0] > 4
