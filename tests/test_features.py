"""Picks, rotation and ray theory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize

from karstwave.features.picks import pick, pick_difference
from karstwave.features.rays import reflected_paths, ring_positions
from karstwave.features.rotation import expand, expand_labels

TIME = np.arange(301) / 1000


def bump(centre):
    return np.exp(-(((TIME - centre) / 0.006) ** 2))


@given(st.floats(0.1, 0.12), st.floats(0.15, 0.17))
def test_picks_fall_between_samples_and_ignore_larger_later_waves(trough, peak):
    trace = bump(0.07) - 1.5 * bump(trough) + 0.4 * bump(peak) - 3 * bump(0.21) + 5 * bump(0.24)
    picked = pick(trace, TIME)
    assert picked[::2] == pytest.approx([-1.5, 0.4], rel=1e-3)
    assert picked[1::2] == pytest.approx([trough, peak], abs=2e-5)


def test_ripples_before_the_first_arrival_are_not_peaks():
    trace = 0.01 * np.sin(900 * TIME) * (TIME < 0.04) + bump(0.07) - bump(0.1) + bump(0.13)
    assert pick(trace, TIME)[1::2] == pytest.approx([0.1, 0.13], abs=1e-5)


def test_a_pick_beyond_the_record_is_put_at_its_end():
    trace = bump(0.28) - bump(0.297)
    assert pick(trace, TIME)[2:] == pytest.approx([trace[-1], 0.3])


def test_difference_picks_stop_at_the_surface_wave():
    intact = 9 * bump(0.08)
    trace = intact + bump(0.12) - 2 * bump(0.15) + 7 * bump(0.22)
    assert pick_difference(trace, intact, TIME, 0.18) == pytest.approx(
        [-2, 0.15, 1, 0.12], abs=1e-4
    )


@pytest.mark.parametrize("count", [1, 3, 4, 6, 72])
def test_expanded_distances_are_those_to_the_expanded_labels(count):
    offsets = np.array([0.0, 3.0, 8.0])
    # A cavity on +x cannot tell the two senses of rotation apart, so measure to a point beside it.
    rings = np.linalg.norm(
        ring_positions(10, 72)[:, :2] - np.outer(offsets, [1, 0.5])[:, None], axis=2
    )
    x, y, cover, _ = expand_labels(offsets, offsets + 1, offsets + 2, 72).T
    beside = np.column_stack([x - y / 2, y + x / 2])
    assert expand(rings, count) == pytest.approx(
        np.linalg.norm(ring_positions(10, count)[:, :2] - beside[:, None], axis=2)
    )
    assert cover.tolist() == [1] * 72 + [4] * 72 + [9] * 72


def test_a_count_that_does_not_divide_the_ring_is_refused():
    with pytest.raises(ValueError, match="5 sensors"):
        expand(np.zeros((1, 72)), 5)


def test_a_sphere_midway_reflects_at_its_top():
    lengths, _ = reflected_paths(np.array([[5.0, 0, 3, 6]]), ring_positions(10, 1))
    assert lengths.item() == pytest.approx(2 * np.hypot(5, 3))


@pytest.mark.parametrize("seed", range(5))
def test_paths_and_slopes_agree_with_direct_minimisation(seed):
    cavity = np.random.default_rng(seed).uniform([-8, -8, 1, 1], [8, 8, 8, 8])
    sensor, centre = ring_positions(10, 1), [*cavity[:2], -cavity[2] - cavity[3] / 2]

    def by_way_of(tilt):
        point = centre + cavity[3] / 2 * np.r_[tilt, 1] / np.linalg.norm(np.r_[tilt, 1])
        return np.linalg.norm(point) + np.linalg.norm(point - sensor)

    length, slopes = reflected_paths(cavity[None], sensor)
    assert length.item() == pytest.approx(minimize(by_way_of, [0, 0]).fun, abs=1e-5)
    differences = approx_fprime(cavity, lambda c: reflected_paths(c[None], sensor)[0].item(), 1e-3)
    assert slopes.ravel() == pytest.approx(differences, abs=2e-3)
