"""The Green's function of level layers, against closed forms and an independent integration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from karstwave.models.ground.modes import phase_speeds
from karstwave.solver.layered import Green, Profile

from helpers import SMALL_FORCE, make_case, misfit
from independent import lamb_vertical_acceleration, layered_force
from lines import CLAY_ON_ROCK, OFFSETS, random_site

S = 3 + 2j * np.pi * np.geomspace(4, 60, 12)


def acceleration(case, distance):
    """Radial and upward, under the case's Gaussian force: (2, time)."""
    force = case.source
    time = np.arange(case.sensors.samples) * case.sensors.interval
    period = 3 * case.sensors.duration
    s = 6 / period + 2j * np.pi * np.arange(0, 110, 1 / period)
    spread = force.width**2 / 4 + case.sensors.lowpass_sigma**2 / 2
    pulse = force.peak * force.width * np.sqrt(np.pi) * np.exp(spread * s**2 - force.delay * s)
    profile = Profile.of(case.soil)
    green = Green(s, np.array([distance]), 0.8 * profile.vs.min()).multipoles(profile)[..., 0, 0]
    spectra = green.T * [[1], [-1]] * s**2 * pulse * np.where(s.imag, 2, 1) / period
    return (spectra @ np.exp(np.outer(s, time))).real, time


def test_a_half_space_agrees_with_lambs_closed_form():
    case = make_case(SMALL_FORCE)
    (_, vertical), time = acceleration(case, case.sensors.radius)
    assert misfit(vertical, lamb_vertical_acceleration(case, time)) < 0.005


def test_a_crust_saturated_soil_and_rock_agree_with_wavenumber_integration():
    below = [
        {"top": 1.5, "vs": 110, "vp": 220, "damping_ratio": 0.05},
        {"top": 4, "vs": 150, "vp": 1500},
        {"top": 9, "vs": 1200, "vp": 2300, "density": 2500, "damping_ratio": 0.01},
    ]
    soil = {"model": "elastic", "vs": 190, "vp": 380, "density": 1800, "below": below}
    case = make_case({"soil": soil, "source": {"kind": "force"}, "sensors": {"duration": 0.2}})
    for got, expected in zip(acceleration(case, 10)[0], layered_force(case, 10), strict=True):
        assert misfit(got, expected) < 0.005


def test_a_slow_force_gives_boussinesqs_settlement():
    soil = Profile(*np.array([[0.0], [200], [400], [1800], [0]]))
    shear = 1800 * 200**2
    poisson = 1 / 3
    settlement = Green(np.array([0.05 + 0j]), OFFSETS[:5], 100).vertical(soil)[0]
    assert settlement == pytest.approx((1 - poisson) / (2 * np.pi * shear * OFFSETS[:5]), rel=0.02)


@pytest.mark.parametrize("constant_q, ratio", [(True, 0.03), (False, 0.06)])
def test_far_away_the_wave_has_the_rayleigh_speed_and_its_damping(constant_q, ratio):
    """At 50 Hz, with 3% damping at 25 Hz."""
    soil = Profile(*np.array([[0.0], [400], [400 * 3**0.5], [1800], [0.03]]), constant_q)
    distances = np.arange(30.0, 70)
    radians = 2 * np.pi * 50
    wave = Green(np.array([0.1 + 1j * radians]), distances, 300).vertical(soil)[0]
    wavenumber = -np.polyfit(distances, np.unwrap(np.angle(wave)), 1)[0]
    decay = -np.polyfit(distances, np.log(np.abs(wave) * distances**0.5), 1)[0]
    assert radians / wavenumber == pytest.approx(0.9194 * 400, rel=0.025)
    assert decay / wavenumber == pytest.approx(ratio, rel=0.12)
    assert phase_speeds(soil, [50]) == pytest.approx(0.9194 * 400, rel=1e-3)


@pytest.mark.parametrize("row, field", [*enumerate(Profile._fields[:5])])
@pytest.mark.parametrize("constant_q", [True, False])
def test_derivatives_agree_with_differences(row, field, constant_q):
    green = Green(S, OFFSETS, 100)
    profile = CLAY_ON_ROCK._replace(constant_q=constant_q)
    values = getattr(profile, field).copy()
    if field == "top":
        values[2] += 1e-5 * (values[2] - values[1])
    else:
        values[1] *= 1 + 1e-5
    change = green.vertical(profile._replace(**{field: values})) - green.vertical(profile)
    assert misfit(green.derivatives(profile)[:, :, row, 1], change / 1e-5) < 1e-3


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.floats(0.1, 40))
def test_an_interface_between_like_layers_changes_nothing(seed, depth):
    profile = random_site(np.random.default_rng(seed))
    index = int(profile.layer_at(depth))
    fields = [np.insert(values, index + 1, values[index]) for values in profile[:5]]
    fields[0][index + 1] = depth + 1e-3
    green = Green(S, OFFSETS, 0.8 * profile.vs.min())
    split = Profile(*fields, profile.constant_q)
    assert misfit(green.vertical(split), green.vertical(profile)) < 1e-6
