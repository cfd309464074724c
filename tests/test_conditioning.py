"""Filtering, resampling, geophones, clipping and stacking, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from scipy import signal

from karstwave.features.conditioning import (
    band_limited_noise,
    from_geophone,
    resample,
    without_clipping,
)
from karstwave.features.stacking import Repeats, stack

from echoes import PLACE, SIGMA, TIME, pulse, record
from helpers import misfit


@examples(max_examples=25)
@given(rate=st.floats(200, 20_000), frequency=st.floats(5, 40), start=st.floats(-0.3, -0.05))
def test_the_low_pass_is_the_recorders_at_any_rate(rate, frequency, start):
    wave = np.sin(2 * np.pi * frequency * np.arange(start, 0.4, 1 / rate))
    expected = 0.5 ** ((frequency / 20) ** 2 / 2) * np.sin(2 * np.pi * frequency * TIME)
    assert resample(wave, start, 1 / rate, TIME, SIGMA) == pytest.approx(expected, abs=1e-3)


def test_resampling_invents_nothing_outside_a_record_or_in_its_gaps():
    trace = np.where(np.arange(200) // 10 == 10, np.nan, 1.0)
    assert np.isnan(resample(trace, 0.05, 0.001, TIME)).sum() == 50 + 10 + 51
    assert np.isnan(resample(trace, 0.05, 0.001, TIME, SIGMA)[140:170]).all()


@pytest.mark.parametrize("natural_frequency", [0, 4.5, 14])
def test_a_geophones_response_is_undone(natural_frequency):
    time, natural = np.arange(0, 1.5, 0.0005), 2 * np.pi * natural_frequency
    acceleration = pulse(time - 0.3, 0.016)
    _, output, _ = signal.lsim(([1, 0], [1, 2 * 0.6 * natural, natural**2]), acceleration, time)
    assert misfit(from_geophone(output + 5, 0.0005, natural_frequency, 0.6), acceleration) < 0.002


def test_clipping_is_told_from_a_coarsely_counted_crest():
    wave = 100 * pulse(np.arange(-0.1, 0.1, 0.0001), 0.016)
    clipped, counted = without_clipping([wave.clip(-30, 60), wave.round()])
    assert (np.isnan(clipped) == ((wave >= 60) | (wave <= -30))).all()
    assert not np.isnan(counted).any()


def test_noise_has_the_stated_share_and_band():
    traces = np.full((200, 1000), 2.0)
    noise = band_limited_noise(traces, 0.05, 1000 * SIGMA, np.random.default_rng(0))
    _, power = signal.welch(noise, 1000, nperseg=500, detrend=False)
    assert np.sqrt((noise**2).mean()) == pytest.approx(0.1)
    assert power[:, 10].mean() / power[:, 1].mean() == pytest.approx(0.5, abs=0.06)


def test_blows_are_aligned_levelled_and_averaged():
    lags, gains = np.array([-7.3, 0, 2.6, 11.2, -1.5]), [1, 1, 0.7, 1.3, 1]
    blows = np.array(
        [
            gain * record(noise=0.1, time=TIME - lag / 1000, seed=seed)
            for seed, (lag, gain) in enumerate(zip(lags, gains, strict=True))
        ]
    )
    blows[1, 3], blows[2, 4, 150:200] = 0, np.nan
    traces, found, used = stack(np.array([*blows, record(noise=30, seed=9)]))
    clean = record(noise=0)
    assert used.tolist() == [True] * 5 + [False]
    assert found[:5] == pytest.approx(lags, abs=0.7)  # the gap hides part of a main wave
    assert misfit(traces, clean - clean.mean(axis=1, keepdims=True)) < 0.06


def test_a_geophones_offset_comes_from_before_the_wave_when_the_record_ends_in_it():
    time = np.arange(0, 0.3, 0.0005)
    natural = 2 * np.pi * 10
    acceleration = pulse(time - 0.27, 0.016)
    _, output, _ = signal.lsim(([1, 0], [1, 1.4 * natural, natural**2]), acceleration, time)
    assert misfit(from_geophone(output + 5, 0.0005, 10), acceleration) < 0.01


REPEATS = Repeats(quiet=50, period=70, components=["vertical"] * 6)
ELSEWHERE = [3.0, -2.0, 2.5, 6.0]


@examples(max_examples=20)
@given(count=st.integers(2, 7), noise=st.floats(0, 0.5), seed=st.integers(0, 10**6))
def test_true_repeats_all_stack_however_noisy(count, noise, seed):
    random = np.random.default_rng(seed)
    blows = [
        random.uniform(0.7, 1.3)
        * random.uniform(0.95, 1.05, (6, 1))
        * record(noise=noise, time=TIME + random.uniform(-0.004, 0.004), seed=seed + blow)
        for blow in range(count)
    ]
    assert stack(np.array(blows), REPEATS).used.all()


@pytest.mark.parametrize(
    "places, used",
    [
        ([ELSEWHERE, PLACE, PLACE, None, PLACE], [False, True, True, False, True]),
        ([PLACE, ELSEWHERE], [False] * 2),
        ([PLACE, PLACE, None, None], [False] * 4),
    ],
)
def test_only_a_majority_that_is_alike_is_stacked(places, used):
    blows = np.array([record(place, noise=0.03, seed=seed) for seed, place in enumerate(places)])
    assert stack(blows, REPEATS).used.tolist() == used
