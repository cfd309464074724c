"""Gaussian process regression: the paper's, and ours for tables of several earthquakes.

scikit-learn's regressor gives the same likelihood, and the tests hold this one against it. Its
gradient builds a matrix for each hyperparameter; this one builds none.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin

from karstwave.models.liquefaction.regressors import MultipleRegression, bell, tuning_rows

# Hyperparameters, for a target of unit variance: four variances, then a length for each feature.
CONSTANT, LINEAR, SMOOTH, NOISE = range(4)
_FIRST_VARIANCES, _FIRST_LENGTH = (0.3, 0.3, 0.3, 0.2), 3.0
_VARIANCE_BOUNDS, _LENGTH_BOUNDS = (1e-4, 100), (0.05, 300)
_CHUNK = 2000  # rows predicted at once


def covariance(hyper: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The kernel without its noise term."""
    kernel = bell(A / hyper[4:], B / hyper[4:])
    kernel *= hyper[SMOOTH]
    kernel += hyper[CONSTANT]
    kernel += hyper[LINEAR] / A.shape[1] * A @ B.T
    return kernel


def _factor(kernel: np.ndarray, noise: float) -> np.ndarray:
    kernel[np.diag_indices(len(kernel))] += noise
    return cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)


def log_likelihood(hyper: np.ndarray, X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The log marginal likelihood, and its gradient by the logarithms of the hyperparameters."""
    Z, slope = X / hyper[4:], hyper[LINEAR] / X.shape[1]
    smooth = hyper[SMOOTH] * bell(Z, Z)
    plane = np.column_stack([np.full(len(y), np.sqrt(hyper[CONSTANT])), np.sqrt(slope) * X])
    factor = _factor(smooth + plane @ plane.T, hyper[NOISE])
    alpha = cho_solve((factor, True), y, check_finite=False)
    value = -0.5 * (y @ alpha + len(y) * np.log(2 * np.pi)) - np.log(factor.diagonal()).sum()
    # Each gradient is half the sum of `weights` times the kernel's derivative.
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    weights = np.outer(alpha, alpha) - lower - lower.T
    weights[np.diag_indices(len(y))] += lower.diagonal()
    by_plane = (weights @ plane * plane).sum(axis=0)
    smooth *= weights
    sums = smooth.sum(axis=1)
    by_variances = by_plane[0], by_plane[1:].sum(), sums.sum(), hyper[NOISE] * weights.trace()
    by_lengths = 2 * (sums @ Z**2 - (smooth @ Z * Z).sum(axis=0))
    return value, np.append(by_variances, by_lengths) / 2


def _blocks(groups: np.ndarray | None, count: int) -> dict[str, np.ndarray]:
    labels = np.full(count, "") if groups is None else np.asarray(groups, str)
    return {str(label): np.flatnonzero(labels == label) for label in np.unique(labels)}


class GaussianProcess(RegressorMixin, BaseEstimator):
    """Constant, linear, per-feature squared-exponential and noise terms, by marginal likelihood.

    If `fit` is given groups, they share the hyperparameters and are otherwise independent.

    Args:
        linear: Keep the linear term.
        length_prior: Give each length a log-normal prior, against overfitting few rows.

    Attributes:
        hyper_: The four variances, as shares of the target's, then the lengths.
    """

    dof_ = np.inf

    def __init__(self, linear: bool = True, length_prior: bool = False) -> None:
        self.linear = linear
        self.length_prior = length_prior

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.centre_, self.scale_ = float(y.mean()), float(y.std()) or 1.0
        self.X_, self.y_ = X, (y - self.centre_) / self.scale_
        self.blocks_, sample = _blocks(groups, len(y)), tuning_rows(len(y))
        blocks = [np.intersect1d(rows, sample) for rows in self.blocks_.values()]
        start = np.log([*_FIRST_VARIANCES, *[_FIRST_LENGTH] * X.shape[1]])
        is_used = (np.arange(len(start)) != LINEAR) | self.linear
        is_held = (np.arange(len(start)) > NOISE) & self.length_prior

        def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
            hyper, pull = np.exp(logs) * is_used, (logs - start) * is_held
            parts = [log_likelihood(hyper, X[rows], self.y_[rows]) for rows in blocks if len(rows)]
            value, gradient = (sum(each) for each in zip(*parts, strict=True))
            return (pull @ pull / 2 - value) / len(sample), (pull - gradient) / len(sample)

        bounds = np.log([_VARIANCE_BOUNDS] * 4 + [_LENGTH_BOUNDS] * X.shape[1])
        options = {"ftol": 1e-4, "maxiter": 100}  # a ten-thousandth of a nat per row
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self.hyper_ = np.exp(best.x) * is_used
        self.__dict__.pop("_factors", None)
        return self

    @cached_property
    def _factors(self) -> dict[str, np.ndarray]:
        return {
            label: _factor(
                covariance(self.hyper_, self.X_[rows], self.X_[rows]), self.hyper_[NOISE]
            )
            for label, rows in self.blocks_.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the factors, which are large and quickly made again."""
        return {name: value for name, value in vars(self).items() if name != "_factors"}

    def predict(
        self, X: np.ndarray, return_std: bool = False, groups: np.ndarray | None = None
    ) -> Any:
        """A row of a group that `fit` did not see gets the prior."""
        hyper, mean = self.hyper_, np.zeros(len(X))
        variance = hyper[[CONSTANT, SMOOTH, NOISE]].sum() + hyper[LINEAR] * (X**2).mean(axis=1)
        for label, rows in _blocks(groups, len(X)).items():
            if label not in self.blocks_:
                continue
            known, factor = self.blocks_[label], self._factors[label]
            whitened = solve_triangular(factor, self.y_[known], lower=True, check_finite=False)
            for chunk in np.array_split(rows, -(-len(rows) // _CHUNK)):
                across = covariance(hyper, X[chunk], self.X_[known]).T
                across = solve_triangular(factor, across, lower=True, check_finite=False)
                mean[chunk] = whitened @ across
                variance[chunk] -= (across**2).sum(axis=0)
        mean = self.centre_ + self.scale_ * mean
        return (mean, self.scale_ * np.sqrt(variance)) if return_std else mean


class TrendProcess(RegressorMixin, BaseEstimator):
    """A least-squares trend, plus a Gaussian process for each group's departure from it.

    A process over all rows learns what is peculiar to each earthquake and carries it to the next.
    Here, a new earthquake gets the trend alone, with an interval as wide as the departures.
    """

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.trend_ = MultipleRegression().fit(X, y)
        self.departure_ = GaussianProcess(linear=False, length_prior=True)
        self.departure_.fit(X, y - self.trend_.predict(X), groups)
        self.dof_ = self.trend_.dof_
        return self

    def predict(
        self, X: np.ndarray, return_std: bool = False, groups: np.ndarray | None = None
    ) -> Any:
        trend, with_noise = self.trend_.predict(X, return_std=True)
        departure, spread = self.departure_.predict(X, True, groups)
        # Residuals understate the scatter, by the share of freedom that the trend took from them.
        variance = spread**2 * len(self.departure_.y_) / self.dof_
        variance += with_noise**2 - self.trend_.noise_**2
        return (trend + departure, np.sqrt(variance)) if return_std else trend + departure
