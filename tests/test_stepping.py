"""The time step, local time stepping, contact, and what they conserve."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from karstwave.errors import SolveError
from karstwave.scenario.physics import GRAVITY
from karstwave.solver import front, timestep
from karstwave.solver.contact import Contact
from karstwave.solver.simulate import simulate
from karstwave.solver.solution import ENERGY_TERMS
from karstwave.solver.stepper import Stepper
from karstwave.solver.substeps import inertia_polynomial

from helpers import SMALL_FORCE, SMALL_HAMMER, make_case, mesh_of, misfit, solved

HAMMER = make_case(SMALL_HAMMER)


def final_energy(solution):
    return dict(zip(ENERGY_TERMS, solution.energy[-1], strict=True))


@pytest.mark.parametrize("passes", [1, 2, 3, 8, 40])
def test_the_polynomial_adds_at_least_the_inertia_that_stability_needs(passes):
    polynomial = inertia_polynomial(passes)
    y, p = polynomial.linspace(20_000)
    assert polynomial.degree() == passes
    assert (polynomial(0), polynomial.deriv()(0)) == pytest.approx((1, -1))
    assert np.all((p * (1 + y) > 0.199) & (p * (1 + y) < 1 + 1e-9))


@given(st.integers(0, 10**6))
def test_contact_agrees_with_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(15, 12))
    contact = Contact(root.T @ root)
    for target in rng.normal(size=(3, 15)):
        assert contact.impulses(root.T @ target) == pytest.approx(nnls(root, target)[0], abs=1e-4)


def test_local_time_stepping_changes_little(monkeypatch):
    usual = solved(HAMMER)
    monkeypatch.setattr(timestep, "cheapest_cutoff", lambda _, top, lowest: 1.01 * top)
    plain = simulate(HAMMER, mesh_of(HAMMER))
    assert usual.summary["extra_passes"] > plain.summary["extra_passes"] == 0
    assert plain.summary["steps"] > 2 * usual.summary["steps"]
    assert misfit(usual.acceleration, plain.acceleration) < 0.02


def test_skipping_ground_ahead_of_the_wave_changes_nothing(monkeypatch):
    usual = solved(HAMMER)
    monkeypatch.setattr(front, "_HASTE", 1e9)
    assert misfit(usual.acceleration, simulate(HAMMER, mesh_of(HAMMER)).acceleration) < 1e-3


def test_two_threads_give_the_same_ring():
    assert (
        misfit(simulate(HAMMER, mesh_of(HAMMER), 2).acceleration, solved(HAMMER).acceleration)
        < 1e-3
    )


@pytest.mark.parametrize("tables", [SMALL_FORCE, SMALL_HAMMER])
def test_a_step_a_tenth_too_long_blows_up_and_says_so(monkeypatch, tables):
    case, measured = make_case(tables, soil={"model": "elastic"}), timestep.stable_step
    monkeypatch.setattr(timestep, "stable_step", lambda *model: 1.1 * measured(*model))
    with pytest.raises(SolveError, match="blew up"):
        simulate(case, mesh_of(case))


def test_hammer_and_ground_share_their_momentum():
    stepper, hammer = Stepper(HAMMER, mesh_of(HAMMER)), HAMMER.source
    steps = round(0.04 / stepper.step)  # before any wave reaches the margin
    for _ in range(steps):
        stepper.advance()
    ground = (
        stepper.ground.mass[stepper.batches.nodes]
        @ stepper.nodes.velocity[: len(stepper.ground.mass), 2]
    )
    gained = -hammer.mass * (hammer.impact_speed + GRAVITY * (steps - 0.5) * stepper.step)
    assert abs(stepper.source.velocity) < 0.3 * hammer.impact_speed
    assert 2 * ground + hammer.mass * stepper.source.velocity == pytest.approx(gained, rel=1e-3)


def test_a_blow_leaves_the_hammers_energy_in_the_ground():
    solution, hammer = solved(HAMMER), HAMMER.source
    available = hammer.mass * GRAVITY * (hammer.drop_height + solution.summary["penetration_m"])
    assert 0.95 * available < solution.energy[:, 0].max() <= available
    assert solution.summary["energy_error"] < 0.03
    assert min(final_energy(solution).values()) > 0


def test_undamped_elastic_ground_loses_energy_only_to_the_margin():
    solution = solved(make_case(SMALL_FORCE))
    energy = final_energy(solution)
    assert energy["plastic"] == energy["damped"] == 0
    assert solution.summary["energy_error"] < 0.002


@pytest.mark.parametrize("model", ["elastic", "mohr-coulomb"])
def test_a_bouncing_hammer_adds_no_energy_even_without_damping(model):
    case = make_case(
        SMALL_HAMMER, soil={"model": model, "damping_ratio": 0}, sensors={"duration": 1.0}
    )
    solution, hammer = solved(case), case.source
    available = hammer.mass * GRAVITY * (hammer.drop_height + solution.summary["penetration_m"])
    assert solution.energy[:, 1:].sum(axis=1).max() < 1.02 * available
    assert (
        np.abs(solution.acceleration[..., -100:]).max() < 0.3 * np.abs(solution.acceleration).max()
    )
