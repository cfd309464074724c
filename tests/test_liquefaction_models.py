"""The regressions, against closed forms and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel
from sklearn.metrics.pairwise import rbf_kernel

from karstwave.models.evaluation import coverage, rms
from karstwave.models.liquefaction.model import MODELS, Prediction, Regression
from karstwave.models.liquefaction.processes import GaussianProcess, TrendProcess, log_likelihood
from karstwave.models.liquefaction.regressors import (
    LeastSquaresSVM,
    MultipleRegression,
    PartialLeastSquares,
)
from karstwave.models.liquefaction.terms import Terms
from karstwave.models.saving import load_model, model_bytes


def curved(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + random.normal(0, 0.2, rows)


def test_the_least_squares_svm_solves_its_linear_system():
    (X, y), (unseen, _) = curved(30), curved(10, 1)
    model, gamma = LeastSquaresSVM((0.7,), (20,)).fit(X, y), 1 / (2 * 0.7**2 * 3)
    system = np.ones((31, 31))
    system[0, 0], system[1:, 1:] = 0, rbf_kernel(X, gamma=gamma) + np.eye(30) / 20
    bias, *dual = np.linalg.solve(system, [0, *y])
    assert model.predict(unseen) == pytest.approx(rbf_kernel(unseen, X, gamma=gamma) @ dual + bias)


def test_its_leave_one_out_error_is_that_of_leaving_each_out():
    (X, y), model = curved(20), LeastSquaresSVM((0.7,), (20,))
    errors = [
        y[row] - model.fit(np.delete(X, row, 0), np.delete(y, row)).predict(X[[row]])
        for row in range(20)
    ]
    assert model.fit(X, y).noise_ == pytest.approx(rms(errors))


def scikit_process(hyper):
    constant, linear, smooth, noise, *lengths = hyper
    kernel = (
        ConstantKernel(constant)
        + ConstantKernel(linear / len(lengths)) * DotProduct(0, "fixed")
        + ConstantKernel(smooth) * RBF(lengths)
        + WhiteKernel(noise)
    )
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None, normalize_y=True)


def test_the_likelihood_and_its_gradient_match_scikit_learns():
    (X, y), hyper = curved(40), np.array([0.3, 0.5, 0.8, 0.1, 0.7, 2, 5])
    twin = scikit_process(hyper).fit(X, y)
    expected, slopes = twin.log_marginal_likelihood(twin.kernel_.theta, eval_gradient=True)
    value, gradient = log_likelihood(hyper, X, stats.zscore(y))
    assert value == pytest.approx(expected)
    assert gradient == pytest.approx(slopes[[0, 1, 2, 6, 3, 4, 5]])


def test_the_process_finds_the_curved_feature_and_predicts_as_scikit_learns():
    (X, y), (unseen, _) = curved(120), curved(20, 1)
    model = GaussianProcess().fit(X, y)
    assert model.hyper_[4] < 0.2 * model.hyper_[5:].min()
    assert np.sqrt(model.hyper_[3]) * y.std() == pytest.approx(0.2, rel=0.2)
    expected = scikit_process(model.hyper_).fit(X, y).predict(unseen, return_std=True)
    assert np.allclose(model.predict(unseen, return_std=True), expected)


def test_a_new_group_gets_the_trend_alone_and_a_wider_interval():
    (X, y), groups = curved(120), np.arange(120) % 3
    model = TrendProcess().fit(X, y + groups, groups)
    known, new = (model.predict(X, True, labels) for labels in (groups, groups + 9))
    assert new[0] == pytest.approx(MultipleRegression().fit(X, y + groups).predict(X))
    assert rms(known[0] - y - groups) < 0.25
    assert (new[1] > known[1]).all()


def test_linear_regression_has_the_textbook_interval():
    X, y = curved(12)
    x, line = X[:, 1], stats.linregress(X[:, 1], y)
    noise = np.linalg.norm(y - line.intercept - line.slope * x) / np.sqrt(10)
    spread = noise * np.sqrt(1 + 1 / 12 + (2 - x.mean()) ** 2 / (12 * x.var()))
    model = MultipleRegression().fit(np.column_stack([x, 2 * x]), y)  # collinear on purpose
    found = np.ravel(model.predict(np.array([[2, 4]]), return_std=True))
    assert (*found, model.dof_) == pytest.approx((line.intercept + 2 * line.slope, spread, 10))


def test_pls_keeps_few_components_of_a_single_factor():
    random = np.random.default_rng(0)
    factor = random.normal(size=30)
    X, y = factor[:, None] + random.normal(0, 0.5, (30, 12)), factor + random.normal(0, 0.5, 30)
    model = PartialLeastSquares().fit(X, y)
    assert model.components_ <= 2
    twin = PLSRegression(model.components_, scale=False).fit(X, y)
    assert model.predict(X) == pytest.approx(twin.predict(X))


@pytest.mark.parametrize("name", MODELS)
def test_intervals_cover_new_rows_also_after_saving(tmp_path, name):
    (X, y), (unseen, truth) = curved(150), curved(1000, 1)
    model = Regression(name).fit(X, y)
    (path := tmp_path / "model.skops").write_bytes(model_bytes(model))
    prediction = load_model(path).distribution(unseen)
    assert np.allclose(prediction, model.distribution(unseen))
    assert coverage(truth, *prediction.interval()) == pytest.approx(0.9, abs=0.06)


def test_exceedance_and_intervals_of_a_log_normal():
    prediction = Prediction(np.array([-1.0]), np.array([0.5]), np.array([np.inf]))
    row = prediction.frame(Terms(log_target=True), [0.1, 1]).iloc[0]
    truth = stats.lognorm(0.5 * np.log(10), scale=0.1)
    assert row.tolist() == pytest.approx([0.1, *truth.interval(0.9), 0.5, truth.sf(1)])


def test_youds_terms_by_hand():
    rows = np.array([[7, 10, np.nan, 2, 10, 90, 0.9], [7, 10, 10, 0, 1, 0, 0]])
    distance = np.log10(10 + 10**0.59)
    expected = [[0, 7, distance, 10, 0, np.log10(2), 1, 1, 0], [1, 7, distance, 10, 1, 0, 0, 2, -1]]
    assert np.allclose(Terms(youd=True).of(rows), expected)
