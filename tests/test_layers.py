"""Layered ground, against wavenumber integration and another solver."""

import dataclasses
import tomllib

import numpy as np
import pytest

from karstwave.meshing.plan import MeshPlan
from karstwave.scenario.files import parse_scenario
from karstwave.solver.simulate import simulate

from helpers import ROOT, SMALL_FORCE, SMALL_HAMMER, changed, make_case, mesh_of, misfit, solved
from independent import lamb_vertical_acceleration, layered_force

LIMESTONE = {"vs": 2200, "vp": 3900, "density": 2600, "model": "elastic", "damping_ratio": 0.005}
DAMPED = changed(
    SMALL_FORCE,
    soil={"damping_ratio": 0.03, "poisson_ratio": 0.3},
    sensors={"radius": 6, "duration": 0.2},
)
SITES = {
    "soil over limestone at 3 m": {"below": [LIMESTONE | {"top": 3}]},
    "four times faster from 2.5 m": {"below": [{"top": 2.5, "vs": 240, "damping_ratio": 0.01}]},
    "saturated from 2 m": {"below": [{"top": 2, "vs": 70, "poisson_ratio": 0.49}]},
    "saturated from the surface": {"poisson_ratio": 0.49},
    "a crust over damped soft soil": {
        "youngs_modulus": 80e6,
        "damping_ratio": 0.01,
        "below": [{"top": 1.5, "vs": 60, "damping_ratio": 0.08}],
    },
}


def shared_reference():
    path = ROOT / "tests/reference/layered-force"
    case = make_case(tomllib.loads(path.with_suffix(".toml").read_text()))
    return case, np.load(path.with_suffix(".npz"))["acceleration"]


def test_wavenumber_integration_matches_lamb_and_a_spectral_solver():
    case, (layered, ring) = make_case(SMALL_FORCE), shared_reference()
    exact = lamb_vertical_acceleration(case, np.arange(case.sensors.samples) * 0.001)
    assert misfit(layered_force(case, 4)[1], exact) < 0.005
    assert misfit(layered_force(layered, 10), ring[0, ::2]) < 0.005


def test_two_layers_match_a_spectral_solver():
    case, expected = shared_reference()
    assert misfit(solved(case).acceleration[:, 2], expected[:, 2]) < 0.02
    assert misfit(solved(case).acceleration, expected) < 0.03


@pytest.mark.parametrize(
    "site", [pytest.param(name, marks=[pytest.mark.slow] * ("crust" not in name)) for name in SITES]
)
def test_layers_with_their_own_damping_match_wavenumber_integration(site):
    case = make_case(DAMPED, soil=SITES[site])
    assert misfit(solved(case).acceleration[:, ::2], layered_force(case, 6)) < 0.02
    assert solved(case).summary["energy_error"] < 0.002


def test_identical_layers_equal_none():
    plain = make_case(SMALL_HAMMER)
    same = make_case(SMALL_HAMMER, soil={"below": [{"top": 2}, {"top": 4}]})
    assert np.array_equal(solved(same).acceleration, solved(plain).acceleration)

    # Those were merged. These are not: they get interfaces, batches and damping of their own.
    nearly = make_case(SMALL_HAMMER, soil={"below": [{"top": 2, "damping_ratio": 0.0300001}]})
    mesh = mesh_of(nearly)
    assert mesh.plan.interfaces == [2]
    as_one = dataclasses.replace(mesh, plan=mesh.plan.model_copy(update={"layers": ()}))
    assert misfit(solved(nearly).acceleration, simulate(plain, as_one).acceleration) < 1e-3
    assert misfit(simulate(nearly, mesh, 2).acceleration, solved(nearly).acceleration) < 1e-3


def test_only_the_layers_that_can_yield_do():
    def plastic_work(upper, lower):
        soil = {"model": upper, "below": [{"top": 1, "model": lower, "cohesion": 10e3}]}
        return solved(make_case(SMALL_HAMMER, soil=soil, sensors={"duration": 0.04})).energy[-1, 3]

    assert plastic_work("elastic", "elastic") == 0
    assert (
        0 < plastic_work("elastic", "mohr-coulomb") < plastic_work("mohr-coulomb", "mohr-coulomb")
    )


@pytest.mark.parametrize("damping", [0.05, pytest.param(0, marks=pytest.mark.slow)])
def test_a_two_second_record_over_rock_decays_as_it_should(damping):
    soil = {"damping_ratio": damping, "below": [{"top": 3, "vs": 600, "vp": 1100}]}
    case = make_case(
        SMALL_FORCE,
        soil=soil,
        source={"width": 0.025, "delay": 0.08},
        sensors={"duration": 2},
        mesh={"accuracy": "draft"},
    )
    solution = solved(case)
    loudest, exact = (
        np.abs(traces[..., :2000]).reshape(-1, 4, 500).max(axis=(0, 2))
        for traces in (solution.acceleration[:, ::2], layered_force(case, 4))
    )
    moving = solution.energy[solution.audit_time > 0.3, 1:3].sum(axis=1)
    assert (np.diff(loudest) < 0).all() and (np.diff(moving) < 0).all()
    assert loudest == pytest.approx(exact, abs=0.05 * exact[0])


def test_speeds_become_moduli_and_layers_inherit_from_above():
    layers = [
        {"top": 2, "density": 2000},
        {"top": 5, "vs": 300},
        {"top": 9, "vp": 2000, "model": "Elastic"},
    ]
    soil = parse_scenario(
        {"soil": {"vs": 100, "vp": 250, "density": 1800, "cohesion": 5e3, "below": layers}}
    ).soil
    first, second, third = soil.below
    assert (soil.s_speed, soil.p_speed) == pytest.approx((100, 250))
    assert (first.youngs_modulus, first.cohesion) == (soil.youngs_modulus, 5e3)
    assert (second.s_speed, second.p_speed, second.density) == pytest.approx((300, 750, 2000))
    assert (third.s_speed, third.p_speed) == pytest.approx((800, 2000))
    assert parse_scenario({"soil": soil.model_dump(mode="json")}).soil == soil


def test_a_layer_too_deep_to_be_heard_is_not_meshed():
    def interfaces(top):
        return MeshPlan.for_case(
            make_case({"soil": {"below": [LIMESTONE | {"top": top}]}})
        ).interfaces

    assert (interfaces(18), interfaces(25)) == ([18], [])
