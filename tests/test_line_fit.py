"""Layers from synthetic shots on a line, and from the public ones."""

from dataclasses import replace

import numpy as np
import pytest

from karstwave.errors import InputError
from karstwave.features.dispersion import pick_ridge
from karstwave.features.shots import gathers_of
from karstwave.features.spectra import Spectra, independent_frequencies
from karstwave.models.ground.layering import rockhead, water_table
from karstwave.models.ground.line import fit_line
from karstwave.models.ground.modes import phase_speeds
from karstwave.models.ground.overlay import overlay
from karstwave.solver.layered import Profile

from lines import CLAY_ON_ROCK, OFFSETS, random_survey, shot

CRUST = Profile(*np.array([[0, 1.5, 6], [230, 130, 210], [430, 260, 420], [1850] * 3, [0.03] * 3]))


def noisy(profile, offsets=OFFSETS, seed=0, noise=0.1):
    return shot(profile, offsets, np.random.default_rng(seed), noise, name=f"shot {seed}")


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def test_the_ridge_follows_the_fundamental_mode():
    gathers, _ = gathers_of([noisy(CLAY_ON_ROCK)])
    ridge = pick_ridge(Spectra.of(gathers, independent_frequencies(gathers)))
    short = ridge.frequencies > 18
    assert ridge.frequencies[-1] > 45
    expected = phase_speeds(CLAY_ON_ROCK, ridge.frequencies[short])
    assert ridge.speeds[short] == pytest.approx(expected, rel=0.03)


def test_soil_water_and_rock_are_found_from_both_ends_with_no_start():
    fit = fit_line([noisy(CLAY_ON_ROCK), noisy(CLAY_ON_ROCK, -OFFSETS[::-1], seed=1)])
    estimate = fit.estimate
    assert estimate.profile.mean_vs(10) == pytest.approx(CLAY_ON_ROCK.mean_vs(10), rel=0.01)
    assert estimate.rockhead.value == pytest.approx(11, rel=0.05)
    assert holds(estimate.rockhead, 11) and holds(estimate.water_table, 2.5)
    assert estimate.water_table.high - estimate.water_table.low < 1
    assert holds(estimate.layers("damping_ratio")[0], 0.03)

    [unseen], _ = gathers_of([noisy(CLAY_ON_ROCK, OFFSETS + 3, seed=2, noise=0.02)])
    assert overlay(unseen, estimate.profile, (5, 30)).misfit < 0.15
    assert overlay(unseen, CRUST, (5, 30)).misfit > 0.5


def test_a_stiff_crust_is_found_and_no_rock_or_water_is_invented():
    estimate = fit_line([noisy(CRUST)]).estimate
    depths = np.array([0.5, 3.5, 9])
    assert estimate.profile.vs[estimate.profile.layer_at(depths)] == pytest.approx(
        CRUST.vs, rel=0.05
    )
    assert estimate.rockhead.value == estimate.water_table.value == np.inf
    assert 10 < estimate.rockhead.low <= estimate.depth


def test_rock_below_the_depth_of_investigation_is_neither_found_nor_ruled_out():
    deep = CLAY_ON_ROCK._replace(top=np.array([0, 2.5, 45]))
    estimate = fit_line([noisy(deep, 4 + 1.5 * np.arange(12))]).estimate
    assert estimate.depth < 20
    assert estimate.rockhead.value == np.inf and holds(estimate.rockhead, 45)


def test_uniform_ground_is_one_layer():
    uniform = Profile(*np.array([[0], [160], [320], [1800], [0.03]]))
    assert fit_line([noisy(uniform)]).estimate.profile.vs == pytest.approx([160], rel=0.01)


def test_thin_soil_on_rock_is_not_taken_for_an_outcrop():
    thin = Profile(*np.array([[0, 1.5], [400, 1500], [800, 2800], [1900, 2500], [0.03, 0.01]]))
    estimate = fit_line([noisy(thin, noise=0.05)]).estimate
    assert holds(estimate.rockhead, 1.5)
    assert holds(estimate.interval(lambda profile: profile.mean_vs(10)), thin.mean_vs(10))


def test_saturated_peat_has_a_water_table():
    peat = Profile(*np.array([[0, 1, 6], [60, 50, 90], [130, 1400, 1450], [1300] * 3, [0.04] * 3]))
    one = shot(peat, 3 + np.arange(24.0), np.random.default_rng(0), 0.1, duration=1.5)
    assert fit_line([one]).estimate.water_table.value == pytest.approx(1, abs=0.15)


def test_a_softer_half_space_keeps_the_fundamental_mode_where_it_has_one():
    inverse = Profile(*np.array([[0, 4], [260, 150], [500, 1500], [1900, 1800], [0.03] * 2]))
    speeds = phase_speeds(inverse, np.geomspace(0.2, 80, 30))
    assert speeds[0] == pytest.approx(0.955 * 150, rel=0.03)


def test_intervals_hold_the_truth_on_random_sites():
    held = []
    for seed in range(500, 505):
        site, one = random_survey(seed)
        estimate = fit_line([one]).estimate
        held += [
            holds(estimate.interval(lambda profile: profile.mean_vs(10)), site.mean_vs(10)),
            holds(estimate.rockhead, rockhead(site)),
            holds(estimate.water_table, water_table(site)),
        ]
    assert np.mean(held) >= 0.8


def test_faulty_channels_are_named_and_do_no_harm():
    one = noisy(CLAY_ON_ROCK)
    one.traces[5] = 0
    one.traces[9] *= -1
    one.traces[0] = one.traces[0].clip(-0.2, 0.2)
    one.traces[2, 950] = 20
    fit = fit_line([one])
    assert fit.estimate.profile.mean_vs(10) == pytest.approx(CLAY_ON_ROCK.mean_vs(10), rel=0.01)
    notes = " ".join(fit.notes)
    assert "16 m, as they are dead" in notes
    assert "6 m, as they are clipped" in notes
    assert "24 m is wired in reverse" in notes


def test_repeated_blows_are_stacked_whatever_their_triggers():
    blows = [noisy(CLAY_ON_ROCK, seed=seed, noise=0.5) for seed in range(9)]
    [single], [stack] = (gathers_of(some)[0] for some in (blows[:1], blows))
    assert len(stack.names) == 9
    misfits = [overlay(one, CLAY_ON_ROCK, (5, 40)).misfit for one in (single, stack)]
    assert misfits[1] < 0.45 * misfits[0]


def test_a_blow_within_the_line_gives_a_gather_for_each_side():
    gathers, notes = gathers_of([shot(CLAY_ON_ROCK, np.arange(-29.0, 30, 2))])
    assert [(one.offsets[0], one.offsets[-1]) for one in gathers] == [(-3, -29), (3, 29)]
    assert "nearer than 2 m" in notes[0]


def test_channels_that_the_waves_have_not_passed_are_left_out():
    one = noisy(CLAY_ON_ROCK)
    [gather], [note] = gathers_of([replace(one, traces=one.traces[:, :400])])
    assert "cut off" in note and 20 < gather.offsets[-1] < 42


def spoilt(how):
    one = noisy(CLAY_ON_ROCK)
    random = np.random.default_rng(0)
    slower = CLAY_ON_ROCK._replace(vs=0.65 * CLAY_ON_ROCK.vs)
    return {
        "noise": [replace(one, traces=random.normal(size=one.traces.shape))],
        "shuffled": [replace(one, traces=random.permutation(one.traces))],
        "the same everywhere": [replace(one, traces=one.traces[[8] * 24])],
        "silent": [replace(one, traces=0 * one.traces)],
        "backwards": [replace(one, offsets=one.offsets[::-1])],
        "in km": [replace(one, offsets=one.offsets / 1000)],
        "two grounds": [one, noisy(slower, -OFFSETS)],
    }[how]


@pytest.mark.parametrize(
    "how, words",
    [
        ("noise", "constrain no profile"),
        ("shuffled", "constrain no profile"),
        ("the same everywhere", "constrain no profile"),
        ("silent", "24 are dead"),
        ("backwards", "reverse order"),
        ("in km", "24 are nearer than 2 m"),
        ("two grounds", "may change along the line"),
    ],
)
def test_records_that_constrain_nothing_get_a_message(how, words):
    with pytest.raises(InputError, match=words):
        fit_line(spoilt(how))
