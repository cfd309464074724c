"""The paper's back-propagation (BP) network, alone and boosted, as forecasters of one point.

scikit-learn's MLP can be trained the same way, and the tests hold this one against it. The study
trains thousands of tiny networks, which the compiled loop does far faster.
"""

from typing import Self

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import AdaBoostRegressor

from karstwave.models.settlement.forecasters import as_days, as_series, evenly

_MOST_STEPS = 500  # of a recursive forecast, which is level from there on


@numba.njit(cache=True, fastmath=True)
def _forward(weights: np.ndarray, sizes: np.ndarray, outputs: np.ndarray) -> None:
    """Fill `outputs` (layer, unit, sample) from its first layer. Each bias is a last weight."""
    last, samples = len(sizes) - 2, outputs.shape[2]
    for layer in range(last + 1):
        for unit in range(sizes[layer + 1]):
            for sample in range(samples):
                total = weights[layer, unit, -1]
                for source in range(sizes[layer]):
                    total += weights[layer, unit, source] * outputs[layer, source, sample]
                outputs[layer + 1, unit, sample] = (
                    total if layer == last else 1 / (1 + np.exp(-max(total, -50.0)))
                )


@numba.njit(cache=True, fastmath=True)
def _descend(
    weights: np.ndarray,
    sizes: np.ndarray,
    outputs: np.ndarray,
    y: np.ndarray,
    rate: float,
    epochs: int,
    goal: float,
) -> int:
    """Full-batch gradient descent on the mean squared error. Returns the epochs it took."""
    top, samples = len(sizes) - 1, len(y)
    slopes = np.zeros_like(outputs)  # of the error, by each unit's weighted input
    for epoch in range(epochs):
        _forward(weights, sizes, outputs)
        squares = 0.0
        for sample in range(samples):
            error = outputs[top, 0, sample] - y[sample]
            slopes[top, 0, sample] = 2 * error / samples
            squares += error * error
        if squares <= goal * samples:
            return epoch
        for layer in range(top - 1, -1, -1):
            for source in range(sizes[layer] if layer else 0):
                for sample in range(samples):
                    total, output = 0.0, outputs[layer, source, sample]
                    for unit in range(sizes[layer + 1]):
                        total += weights[layer, unit, source] * slopes[layer + 1, unit, sample]
                    slopes[layer, source, sample] = total * output * (1 - output)
            for unit in range(sizes[layer + 1]):
                for source in range(sizes[layer]):
                    total = 0.0
                    for sample in range(samples):
                        total += slopes[layer + 1, unit, sample] * outputs[layer, source, sample]
                    weights[layer, unit, source] -= rate * total
                for sample in range(samples):
                    weights[layer, unit, -1] -= rate * slopes[layer + 1, unit, sample]
    return epochs


class BPRegressor(RegressorMixin, BaseEstimator):
    """Sigmoid hidden layers and a linear output, trained by plain gradient descent.

    Weights start uniform in (-1, 1) and, as in the paper, biases at 1. Scale the data first.
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = (5,),
        rate: float = 0.05,
        epochs: int = 1000,
        goal: float = 1e-7,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.rate = rate
        self.epochs = epochs
        self.goal = goal
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.sizes_ = np.array([X.shape[1], *self.hidden, 1])
        width = self.sizes_.max()
        shape = len(self.sizes_) - 1, width, width + 1
        self.weights_ = np.random.default_rng(self.random_state).uniform(-1, 1, shape)
        self.weights_[..., -1] = 1
        training = np.array(y, float), float(self.rate), self.epochs, float(self.goal)
        self.n_iter_ = _descend(self.weights_, self.sizes_, self._outputs(X), *training)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        outputs = self._outputs(X)
        _forward(self.weights_, self.sizes_, outputs)
        return outputs[-1, 0]

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        outputs = np.zeros((len(self.sizes_), self.sizes_.max(), len(X)))
        outputs[0, : self.sizes_[0]] = X.T
        return outputs


class BPForecaster(RegressorMixin, BaseEstimator):
    """Predicts each reading from the `lags` before it, scaled to (-1, 1), and feeds that back.

    With several `learners` it is BP-AdaBoost, by AdaBoost.R2. Uneven days are interpolated.
    """

    def __init__(
        self,
        lags: int = 3,
        hidden: tuple[int, ...] = (5,),
        learners: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.lags = lags
        self.hidden = hidden
        self.learners = learners
        self.random_state = random_state

    def fit(self, days: ArrayLike, values: ArrayLike) -> Self:
        self.days_, self.values_ = as_series(days, values, self.lags + 2)
        self.step_, even = evenly(self.days_, self.values_)
        self.centre_, self.scale_ = (even.max() + even.min()) / 2, np.ptp(even) / 2 or 1.0
        windows = sliding_window_view((even - self.centre_) / self.scale_, self.lags + 1)
        network = BPRegressor(self.hidden, random_state=self.random_state)
        if self.learners > 1:
            network = AdaBoostRegressor(
                network, n_estimators=self.learners, random_state=self.random_state
            )
        self.network_ = network.fit(windows[:, :-1], windows[:, -1])
        return self

    def predict(self, days: ArrayLike) -> np.ndarray:
        ahead = as_days(days)[None] - self.days_[-1]
        return self._run_on(self.days_, self.values_, self.days_[-1:], ahead)[0]

    def predict_each_next(self, days: ArrayLike, values: ArrayLike) -> np.ndarray:
        """Predict each of these later readings from those measured before it, with no refit."""
        new = len(as_days(days))
        days, values = np.append(self.days_, days), np.append(self.values_, values)
        return self._run_on(days, values, days[-new - 1 : -1], np.diff(days)[-new:, None])[:, 0]

    def _run_on(
        self, days: np.ndarray, values: np.ndarray, origins: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        """Forecasts for `ahead` (origin, target) days after each origin."""
        past = origins[:, None] + self.step_ * np.arange(1 - self.lags, 1)
        paths = (np.interp(past, days, values) - self.centre_) / self.scale_
        steps = ahead / self.step_
        for _ in range(min(int(np.ceil(steps.max() - 1e-9)), _MOST_STEPS)):
            paths = np.column_stack([paths, self.network_.predict(paths[:, -self.lags :])])
        grid = np.arange(paths.shape[1]) + 1 - self.lags
        scaled = [np.interp(at, grid, path) for at, path in zip(steps, paths, strict=True)]
        return self.centre_ + self.scale_ * np.array(scaled)
