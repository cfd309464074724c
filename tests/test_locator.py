"""The waveform locator, on closed-form echoes whose truth is known for any cavity."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal, qmc
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from karstwave.errors import InputError
from karstwave.features.channels import Channels
from karstwave.features.harmonics import on_channels, to_harmonics
from karstwave.models.cavity.waveform import locating, posterior
from karstwave.models.cavity.waveform.charting import MOST_CAVITIES, chart, spread_evenly
from karstwave.models.cavity.waveform.estimator import WaveformLocator
from karstwave.models.cavity.waveform.gaussian import Gaussian
from karstwave.models.cavity.waveform.locating import locate
from karstwave.models.cavity.waveform.match import Frame, Match, Observed, Setting
from karstwave.scenario.case import Case

from echoes import CASE, PLACE, SIX, TIME, atlas, record, ring, training
from helpers import misfit

ALL = "radial", "transverse", "vertical"


def error(finding, truth=PLACE):
    assert finding.verdict == "cavity", finding.reason
    return np.abs(finding.explanation.place - truth).max()


def signature_error(charted, place=PLACE):
    channels = Channels.at([10, 100, 135, 250], ALL)
    expected = record(place, channels, 0) - record(None, channels, 0)
    got = charted.traces(place, channels) - charted.traces(None, channels)
    return misfit(got, expected[:, : charted.samples])


def test_woodbury_matches_the_dense_gaussian():
    random = np.random.default_rng(0)
    roots, modes, residual = (random.normal(size=shape) for shape in [(3, 5, 8), (4, 3, 5), (3, 5)])
    own, flat = roots @ roots.swapaxes(1, 2), modes.reshape(4, -1)
    errors, dense = Gaussian(own, modes), block_diag(*own) + flat.T @ flat
    chi_squared = (errors.whiten(residual[None]) ** 2).sum()
    log_density = -(chi_squared + errors.log_determinant + 15 * np.log(2 * np.pi)) / 2
    assert log_density == pytest.approx(multivariate_normal(cov=dense).logpdf(residual.ravel()))
    precision, (pull, amounts) = np.linalg.inv(dense), errors.explain(residual)
    assert pull.ravel() == pytest.approx(precision @ residual.ravel())
    assert amounts == pytest.approx(flat @ pull.ravel())
    assert errors.own_precision[1] == pytest.approx(precision[5:10, 5:10])
    assert errors.resolved == pytest.approx(np.diag(flat @ precision @ flat.T))


def test_harmonics_turn_a_ring_to_any_bearing_and_direction():
    azimuths, channels = np.arange(0, 360, 5), Channels.at([17, 203], (*ALL, "x", "y"))
    harmonics = to_harmonics(ring([3, 0, 3, 5], azimuths)[None], np.radians(azimuths), 16)
    turned = on_channels(harmonics, np.array([[0.7]]), channels)[0, 0]
    assert misfit(turned, record([3 * np.cos(0.7), 3 * np.sin(0.7), 3, 5], channels, 0)) < 1e-4
    radial, transverse, _, x, y = turned[:5]
    assert x + 1j * y == pytest.approx((radial + 1j * transverse) * np.exp(0.296706j), abs=1e-4)


def test_the_atlas_interpolates_between_cavities():
    assert signature_error(atlas()) < 0.08
    assert misfit(atlas().traces(None, SIX), record(None, noise=0)[:, : atlas().samples]) < 0.005


def test_scattered_cavities_serve_too_and_a_crowd_is_thinned_evenly():
    cavities = qmc.scale(qmc.Sobol(3, rng=0).random(4096), [0, 2, 4], [6, 5, 6])
    chosen = cavities[spread_evenly(cavities)]
    assert len(chosen) == MOST_CAVITIES
    assert np.linalg.norm(cavities[:, None] - chosen, axis=-1).min(axis=1).max() < 0.6
    azimuths, few = np.arange(0, 360, 15), chosen[:48]
    rings = np.array([ring([offset, 0, *rest], azimuths) for offset, *rest in few])
    assert signature_error(chart(CASE, ring(None, azimuths), rings, few)) < 0.08


def test_sampling_matches_brute_force_quadrature():
    setting, traces = Setting.of(atlas(), SIX), record(noise=0.3)[:, : atlas().samples]
    match = Match(setting, Observed(traces, setting.window), Frame(), PLACE)
    for _ in range(4):
        match.improve()
    draws, evidence = posterior.sample(match, PLACE[None])

    def quadrature(low, high):
        places = qmc.scale(qmc.Sobol(4, rng=0).random(2**13), low, high)
        density = posterior.prior_density(atlas(), places)
        return places, density * np.prod(np.subtract(high, low)) / len(places)

    (_, *low), (far, *high) = atlas().bounds
    assert quadrature([-far, -far, *low], [far, far, *high])[1].sum() == pytest.approx(1, abs=0.02)
    places, masses = quadrature(draws.min(axis=0), draws.max(axis=0))
    likelihood = match.log_likelihood(atlas().signatures(places, SIX))
    assert masses @ np.exp(likelihood - evidence) == pytest.approx(1, abs=0.15)


def test_unseen_cavities_are_found_and_intact_ground_raises_no_alarm():
    random, covered = np.random.default_rng(1), []
    for seed in range(12):
        offset, cover, diameter = random.uniform([0, 2, 4], [6, 5, 6])
        place = [offset * np.cos(seed), offset * np.sin(seed), cover, diameter]
        finding = locate(atlas(), record(place, seed=seed), SIX)
        low, high = finding.explanation.intervals.T
        covered += [*((low <= place) & (place <= high))]
        assert error(finding, place) < 0.7
        assert locate(atlas(), record(None, seed=seed), SIX).verdict == "no cavity"
    assert np.mean(covered) >= 0.85


def test_gain_speed_and_trigger_are_fitted_and_offsets_ignored():
    gains = 1e4 * np.array([1.03, 0.97, 1, 1.02, 0.96, 1.02])[:, None]
    finding = locate(atlas(), gains * record(time=0.95 * (TIME - 0.004), noise=0.02) + 3e5, SIX)
    assert error(finding) < 0.5
    assert finding.explanation.gain == pytest.approx(1e4, rel=0.06)
    assert finding.explanation.wave_speed == pytest.approx(0.95, abs=0.01)
    assert finding.explanation.delay == pytest.approx(0.004, abs=0.0015)


@pytest.mark.parametrize(
    "channels",
    [
        Channels.at([12, 140, 231]),
        Channels.at([0, 100, 200, 290], ALL),
        Channels.at([5, 95, 185, 275], ("x", "y")),
        Channels.evenly(30),
    ],
)
def test_any_three_sensors_or_more_will_do(channels):
    assert error(locate(atlas(), record(channels=channels), channels)) < 0.6


@pytest.mark.parametrize(
    "spoil, note",
    [
        (lambda trace: 0 * trace + 7, locating.DEAD),
        (lambda trace: trace * np.nan, locating.MOSTLY_UNKNOWN),
        (lambda trace: trace.clip(-2, 1.5), locating.PARTLY_UNKNOWN),
        (lambda trace: -trace, locating.ODD),
    ],
)
def test_a_faulty_channel_is_named_and_does_no_harm(spoil, note):
    for place in (PLACE, None):
        traces = record(place)
        traces[2] = spoil(traces[2])
        finding = locate(atlas(), traces, SIX)
        assert finding.channel_notes == {2: note}
        assert finding.verdict == "no cavity" if place is None else error(finding) < 0.6


@pytest.mark.parametrize(
    "traces, words",
    [
        (-record(), "polarity = -1"),
        (record().cumsum(axis=1), "geophones"),
        (record(time=TIME - 0.018), "late"),
        (record(time=1.22 * TIME), "faster"),
        (record(noise=3), "too noisy"),
        (np.array([np.roll(one, 15 * n) for n, one in enumerate(record())]), "misses it by"),
        (record() * [[1], [1], [0], [0], [0], [0]], "2 working sensors"),
        (np.zeros((6, 301)), "0 working sensors"),
    ],
)
def test_an_unlike_record_gets_a_reason_and_no_position(traces, words):
    values = locate(atlas(), traces, SIX).values()
    assert values.pop("fits") is False
    assert words in values.pop("reason")
    assert set(values.values()) == {"does not fit", None}


def test_the_prior_moves_the_odds_by_bayes_rule():
    even, rare = (locate(atlas(), record(None), SIX, prior).explanation for prior in (0.5, 0.1))
    assert rare.probability / (1 - rare.probability) == pytest.approx(even.odds_factor / 9)


def test_noise_shrinks_the_cleared_ground_and_a_cavity_clears_none():
    def cleared(place, noise):
        return locate(atlas(), record(place, noise=noise), SIX, clearing=True).explanation.clearance

    quiet, loud = cleared(None, 0.03), cleared(None, 0.3)
    assert quiet.at(np.array([1.0, 6.5]), np.zeros(2), 4) == pytest.approx([5, np.nan], nan_ok=True)
    assert np.isnan(quiet.at(1.0, 0.0, 3))
    assert np.nansum(loud.cover[0]) < np.nansum(loud.cover[-1]) <= np.nansum(quiet.cover[-1])
    assert cleared(PLACE, 0.05) is None


def test_a_cavity_at_the_edge_of_the_simulations_is_flagged():
    assert "larger" in locate(atlas(), record([2, 0, 3, 7]), SIX).notes[0]
    assert not locate(atlas(), record(), SIX).notes


def test_the_estimator_keeps_to_scikit_learns_ways():
    locator = clone(WaveformLocator(CASE, azimuths=(0, 90, 180, 270)))
    with pytest.raises(NotFittedError):
        locator.predict(np.zeros((1, 4, 301)))
    locator.fit(*training()).set_params(azimuths=SIX.azimuth)
    records, truth = [record(), record(None), -record()], [PLACE, [np.nan] * 4, PLACE]
    expected = np.array([PLACE, [np.nan] * 4, [np.nan] * 4])
    assert locator.predict(records) == pytest.approx(expected, abs=0.5, nan_ok=True)
    assert locator.predict_proba(records)[:, 1] == pytest.approx(
        [1, 0, np.nan], abs=0.01, nan_ok=True
    )
    assert locator.score(records, truth) == pytest.approx(2 / 3)
    with pytest.raises(InputError, match=r"should be \(record, 6, 301\)"):
        locator.predict(np.zeros((1, 4, 301)))
    with pytest.raises(InputError, match="row of NaN"):
        locator.fit(*(part[1:] for part in training()))


def test_rings_that_cannot_serve_say_why():
    rings, cavities = training()
    with pytest.raises(InputError, match=r"raise sensors\.count"):
        WaveformLocator(Case(sensors={"count": 4})).fit(rings[:, ::6], cavities)
    with pytest.raises(InputError, match=r"raise sensors\.duration"):
        WaveformLocator(Case(sensors={"count": 24, "duration": 0.1})).fit(
            rings[..., :101], cavities
        )
