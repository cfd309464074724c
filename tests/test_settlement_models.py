"""The settlement forecasters, against closed forms, scikit-learn, and their own past."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neural_network import MLPRegressor

from karstwave.models.settlement.alarms import level_alarm, rate_alarm
from karstwave.models.settlement.final import Asaoka, Hyperbolic
from karstwave.models.settlement.forecasters import DampedTrend, GreyModel
from karstwave.models.settlement.networks import BPForecaster, BPRegressor
from karstwave.models.settlement.recommended import SiteForecaster
from karstwave.models.settlement.site import Point
from karstwave.models.settlement.study import backtest, backtest_scores, paper_scores, paper_test

DAYS = np.arange(20.0)


def walks(seed, points=4, readings=40, drift=0.0):
    """Random walks of 1 mm a day, each read on its own uneven days."""
    random = np.random.default_rng(seed)
    gaps = random.uniform(0.6, 1.6, (points, readings))
    steps = drift * gaps + np.sqrt(gaps) * random.normal(size=gaps.shape)
    return [Point(f"P{at}", gaps[at].cumsum(), steps[at].cumsum()) for at in range(points)]


@given(first=st.floats(0.5, 50), ratio=st.floats(0.7, 1.3), sign=st.sampled_from([1, -1]))
def test_grey_model_matches_its_closed_form_on_a_geometric_series(first, ratio, sign):
    model = GreyModel().fit(DAYS[:8], sign * first * ratio ** DAYS[:8])
    a, b = 2 * (1 - ratio) / (1 + ratio), 2 * first / (1 + ratio)
    assert (model.a_, model.b_, model.shift_) == pytest.approx((a, b, 0), abs=1e-9)
    if abs(a) > 1e-4:
        summed = (first - b / a) * np.exp(-a * DAYS) + b / a
        assert model.predict(DAYS) == pytest.approx(sign * np.diff(summed, prepend=0), rel=1e-6)


def test_grey_model_states_its_shift_for_readings_that_change_sign():
    values = np.array([1.0, 0.2, -0.9, -1.7, -3.0])
    model = GreyModel().fit(DAYS[:5], values)
    assert (model.sign_, model.shift_) == (-1, 5)
    shifted = GreyModel().fit(DAYS[:5], 5 - values)
    assert model.predict(DAYS) == pytest.approx(5 - shifted.predict(DAYS))


@pytest.mark.parametrize(
    "model", [GreyModel(), DampedTrend(), BPForecaster(learners=3, random_state=0)]
)
@pytest.mark.parametrize("level", [0.0, -7.0])
def test_a_still_point_stays_still(model, level):
    assert model.fit(DAYS, np.full(20, level)).predict([21, 25]) == pytest.approx(level, abs=2e-3)


def test_damped_trend_follows_its_own_law_on_uneven_days():
    days = np.cumsum([0, 1, 1, 2, 1, 1, 3, 1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 1, 4.0])
    values = 50 * (1 - 0.9**days)
    forecast = DampedTrend().fit(days[:-2], values[:-2]).predict(days[-2:])
    assert forecast == pytest.approx(values[-2:], abs=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("hidden", [(5,), (5,) * 5])
def test_the_network_takes_the_same_steps_as_scikit_learns(hidden):
    X, y = np.split(np.random.default_rng(0).uniform(-1, 1, (12, 4)), [3], axis=1)
    start = BPRegressor(hidden, epochs=0, random_state=1).fit(X, y[:, 0])
    # Its loss is half the mean squared error, so its rate is twice the paper's.
    descent = {"solver": "sgd", "learning_rate_init": 0.1, "momentum": 0, "alpha": 0}
    twin = MLPRegressor(hidden_layer_sizes=hidden, activation="logistic", **descent)
    twin.partial_fit(X, y[:, 0])
    for weights, coefs, biases in zip(start.weights_, twin.coefs_, twin.intercepts_, strict=True):
        coefs[:], biases[:] = weights[: len(biases), : len(coefs)].T, weights[: len(biases), -1]
    for _ in range(40):
        twin.partial_fit(X, y[:, 0])
    ours = BPRegressor(hidden, epochs=40, random_state=1).fit(X, y[:, 0])
    assert ours.predict(X) == pytest.approx(twin.predict(X), abs=1e-10)


@pytest.mark.parametrize("learners", [1, 10])
def test_networks_continue_an_oscillation(learners):
    days = np.arange(30.0)
    values = 3 * np.sin(days * np.pi / 3) - 10
    model = BPForecaster(learners=learners, random_state=0).fit(days[:24], values[:24])
    fed = model.predict_each_next(days[24:], values[24:])
    assert fed == pytest.approx(values[24:], abs=0.3)
    assert model.predict(days[24:]) == pytest.approx(values[24:], abs=0.6)
    assert model.predict(days[24:])[0] == pytest.approx(fed[0])


@pytest.mark.parametrize("sign", [1, -1])
def test_final_settlement_of_exact_curves(sign):
    days = np.arange(30, 121.0, 6)
    hyperbola = Hyperbolic().fit(days, sign * days / (0.5 + days / 80))
    assert hyperbola.final_ == pytest.approx(sign * 80)
    assert hyperbola.day_of(sign * 70) == pytest.approx(280)
    assert hyperbola.day_of(sign * 81) is None
    assert Asaoka().fit(days, sign * 60 * (1 - np.exp(-days / 50))).final_ == pytest.approx(
        sign * 60
    )


@pytest.mark.parametrize("method", [Hyperbolic, Asaoka])
@pytest.mark.parametrize("values", [DAYS**1.5, 2 * DAYS, 0 * DAYS, np.sin(2 * DAYS)])
def test_no_final_settlement_without_a_levelling_curve(method, values):
    curve = method().fit(DAYS, values)
    assert curve.final_ is None
    assert curve.doubt_


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), now=st.floats(8, 35))
def test_no_forecast_choice_or_interval_depends_on_a_later_reading(seed, now):
    points = walks(seed, drift=1)
    changed = [Point(each.name, each.days, each.values + 50 * (each.days > now)) for each in points]
    one, other = SiteForecaster().fit(points), SiteForecaster().fit(changed)
    past = np.flatnonzero(one.site_.days <= now)
    pd.testing.assert_frame_equal(
        *(each.frame(past).drop(columns="measured") for each in (one, other))
    )


def scores_of(points):
    test = backtest(SiteForecaster().fit(points), {}, stride=3)
    return backtest_scores(test, ["recommended", "persistence"])


def test_on_random_walks_it_matches_persistence_and_its_intervals_cover():
    scores = scores_of(walks(0, points=20, readings=80))
    assert scores["models"]["recommended"]["gain_on_persistence"] == pytest.approx(0, abs=0.05)
    assert scores["interval_coverage"] == pytest.approx(0.9, abs=0.03)


def test_it_learns_a_steady_trend():
    assert scores_of(walks(1, drift=-3))["models"]["recommended"]["gain_on_persistence"] > 0.6


def test_a_model_that_is_asked_for_is_used():
    points = walks(2)
    forecasts = SiteForecaster(horizon=1, model="persistence").fit(points).predict()
    assert forecasts["forecast"].tolist() == [point.values[-1] for point in points]


def test_the_papers_test_scores_a_straight_line_by_hand():
    test = paper_test([Point("P", DAYS, -DAYS)], {}, train=15, check=3, seeds=range(2))
    free, fed = paper_scores(test, limit=1)[:2]
    assert (free["median_rmse"], free["largest_residual"]) == pytest.approx((np.sqrt(14 / 3), 3))
    assert (fed["median_rmse"], fed["median_relative_error"]) == pytest.approx((1, 1 / 16))
    assert (free["points_within_limit"], fed["points_within_limit"]) == (0, 1)


def test_alarms_are_dated_by_interpolation():
    point = Point("P", DAYS, -DAYS)
    forecast = pd.DataFrame(
        {"day": [20, 21], "forecast": [-20, -22], "low": [-23, -26], "high": -17}
    )
    assert level_alarm(point, forecast, None, 21) == pytest.approx(
        ("forecast", None, 20.5, 19.5, 21, None)
    )
    assert level_alarm(point, forecast, None, 25).status == "possible"
    assert level_alarm(point, forecast, None, 40).status == "clear"
    assert level_alarm(point, forecast, None, 10)[:2] == ("exceeded", 10)
    assert rate_alarm(point, forecast, 1.5) == ("forecast", None, 21)
    spiked = Point("P", DAYS, -DAYS - 5 * (DAYS == 3))
    assert rate_alarm(spiked, forecast, 3) == ("exceeded earlier", 4, None)
    assert rate_alarm(point, forecast, 1) == ("exceeded", 19, 20)
