"""The paper's three rivals to the Gaussian process."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cross_decomposition import PLSRegression

from karstwave.models.evaluation import make_folds, rms

_MOST_TUNING_ROWS = 500  # a kernel's settings come from a sample; its fit uses every row


def tuning_rows(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:_MOST_TUNING_ROWS])


def bell(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """exp(-|a - b|² / 2) for each pair of rows."""
    exponent = cdist(A, B, "sqeuclidean")
    np.minimum(exponent, 120, out=exponent)  # smaller values would make the solvers crawl
    exponent *= -0.5
    return np.exp(exponent, out=exponent)


class MultipleRegression(RegressorMixin, BaseEstimator):
    """Least squares, with the textbook prediction interval."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        design = np.column_stack([np.ones(len(X)), X])
        inverse = np.linalg.pinv(design, rtol=1e-10)
        self.weights_, self.leverage_ = inverse @ y, inverse @ inverse.T
        self.dof_ = max(len(y) - round(np.trace(inverse @ design)), 1)
        self.noise_ = float(np.linalg.norm(y - design @ self.weights_) / np.sqrt(self.dof_))
        return self

    def predict(self, X: np.ndarray, return_std: bool = False) -> Any:
        design = np.column_stack([np.ones(len(X)), X])
        mean = design @ self.weights_
        leverage = (design @ self.leverage_ * design).sum(axis=1)
        return (mean, self.noise_ * np.sqrt(1 + leverage)) if return_std else mean


class PartialLeastSquares(RegressorMixin, BaseEstimator):
    """PLS with the number of components that has the least cross-validated error."""

    def __init__(self, folds: int = 10, random_state: int = 0) -> None:
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        errors = np.empty(X.shape)
        for train, test in make_folds(len(y), self.folds, self.random_state):
            slopes, intercepts = _pls_path(X[train], y[train])
            errors[test] = X[test] @ slopes + intercepts - y[test, None]
        best = int((errors**2).sum(axis=0).argmin())
        self.components_, self.noise_ = best + 1, rms(errors[:, best])
        self.coef_, self.intercept_ = (each[..., best] for each in _pls_path(X, y))
        self.dof_ = max(len(y) - self.components_ - 1, 1)
        return self

    def predict(self, X: np.ndarray, return_std: bool = False) -> Any:
        mean = X @ self.coef_ + self.intercept_
        return (mean, np.full(len(X), self.noise_)) if return_std else mean


def _pls_path(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (feature, components) and intercepts for 1, 2, ... components, from one fit."""
    gains, rank = np.zeros((X.shape[1],) * 2), np.linalg.matrix_rank(X - X.mean(axis=0))
    if rank and np.ptp(y):
        pls = PLSRegression(rank, scale=False).fit(X, y)
        gains[:, :rank] = pls.x_rotations_ * pls.y_loadings_
    slopes = gains.cumsum(axis=1)
    return slopes, y.mean() - X.mean(axis=0) @ slopes


class LeastSquaresSVM(RegressorMixin, BaseEstimator):
    """The least-squares SVM with an RBF kernel, tuned by its exact leave-one-out error.

    It solves [0, 1ᵀ; 1, K + I/C] [b; a] = [0; y], with K = exp(-|x - x'|² / 2w²d) for d features.

    Args:
        widths: The grid of w.
        penalties: The grid of C.
    """

    def __init__(
        self,
        widths: tuple[float, ...] = (0.25, 0.5, 1, 2, 4, 8),
        penalties: tuple[float, ...] = (0.1, 1, 3, 10, 30, 100, 1e3, 1e4),
    ) -> None:
        self.widths = widths
        self.penalties = penalties

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows, trials = tuning_rows(len(y)), []
        for width in self.widths:
            points = X[rows] / (width * np.sqrt(X.shape[1]))
            values, vectors = eigh(bell(points, points), driver="evd", check_finite=False)
            trials += [
                (rms(_left_out(values, vectors, y[rows], C)), width, C) for C in self.penalties
            ]
        self.noise_, self.width_, self.penalty_ = min(trials)
        self.length_, self.dof_ = self.width_ * np.sqrt(X.shape[1]), max(len(y) - 1, 1)
        self.points_ = X / self.length_
        kernel = bell(self.points_, self.points_)
        kernel[np.diag_indices(len(y))] += 1 / self.penalty_
        factor = cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        for_ones, for_y = cho_solve(factor, np.column_stack([np.ones(len(y)), y])).T
        self.intercept_ = for_y.sum() / for_ones.sum()
        self.dual_coef_ = for_y - self.intercept_ * for_ones
        return self

    def predict(self, X: np.ndarray, return_std: bool = False) -> Any:
        mean = bell(X / self.length_, self.points_) @ self.dual_coef_ + self.intercept_
        return (mean, np.full(len(X), self.noise_)) if return_std else mean


def _left_out(values: np.ndarray, vectors: np.ndarray, y: np.ndarray, C: float) -> np.ndarray:
    """Each row's error when it is left out, from the kernel's eigenvalues and eigenvectors."""
    inverse = 1 / (values + 1 / C)
    for_ones, for_y = (vectors @ (inverse * (each @ vectors)) for each in (np.ones(len(y)), y))
    dual = for_y - for_ones * for_y.sum() / for_ones.sum()
    return dual / (vectors**2 @ inverse - for_ones**2 / for_ones.sum())
