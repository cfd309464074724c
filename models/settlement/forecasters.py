"""Forecasters of one point: `fit(days, values)`, then `predict(later_days)`."""

import itertools
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel
from sklearn.base import BaseEstimator, RegressorMixin


def as_days(days: ArrayLike) -> np.ndarray:
    """Times of shape (reading,), from that shape or scikit-learn's (reading, 1)."""
    return np.asarray(days, float).reshape(-1)


def as_series(days: ArrayLike, values: ArrayLike, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    days, values = as_days(days), np.asarray(values, float)
    if len(days) < fewest or values.shape != days.shape:
        raise ValueError(f"a series needs {fewest} or more readings, each with its day")
    if not (np.diff(days) > 0).all() or not np.isfinite(values).all():
        raise ValueError("days must increase, and readings must be finite")
    return days, values


def evenly(days: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    """The step and the readings of as many evenly spaced days, by linear interpolation."""
    grid, step = np.linspace(days[0], days[-1], len(days), retstep=True)
    return float(step), np.interp(grid, days, values)


def damped_steps(steps: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    """φ + φ² + ... for this many steps, which need not be whole. φ is below 1."""
    return damping * (1 - damping**steps) / (1 - damping)


class Persistence(RegressorMixin, BaseEstimator):
    """The last reading, unchanged."""

    def fit(self, days: ArrayLike, values: ArrayLike) -> Self:
        self.last_ = as_series(days, values, 1)[1][-1]
        return self

    def predict(self, days: ArrayLike) -> np.ndarray:
        return np.full(len(as_days(days)), self.last_)


class DampedTrend(RegressorMixin, BaseEstimator):
    """Holt's smoothing with a damped trend, on uneven days.

    The smoothing weights and the damping are those of the grid with the least one-step error.

    Attributes:
        states_: Level, trend per step and damping after each reading, each chosen from the
            readings up to that one. Shape (reading, 3).
    """

    def __init__(
        self,
        level_weights: tuple[float, ...] = (1, 0.8, 0.6, 0.4, 0.2),
        trend_weights: tuple[float, ...] = (0, 0.1, 0.3, 0.6, 1),
        dampings: tuple[float, ...] = (0.8, 0.9, 0.98),
    ) -> None:
        self.level_weights = level_weights
        self.trend_weights = trend_weights
        self.dampings = dampings

    def fit(self, days: ArrayLike, values: ArrayLike) -> Self:
        days, values = as_series(days, values, 2)
        grid = itertools.product(self.level_weights, self.trend_weights, self.dampings)
        alpha, beta, phi = np.array(list(grid)).T
        self.step_, self.last_day_ = float(np.median(np.diff(days))), days[-1]
        level, (trend, loss) = np.full(len(phi), values[0]), np.zeros((2, len(phi)))
        states = [(values[0], 0.0, phi[0])]
        for steps, value in zip(np.diff(days) / self.step_, values[1:], strict=True):
            error = value - level - trend * damped_steps(steps, phi)
            level = value - (1 - alpha) * error
            trend = trend * phi**steps + alpha * beta * error / max(steps, 1)
            loss += error**2
            best = loss.argmin()
            states.append((level[best], trend[best], phi[best]))
        self.states_ = np.array(states)
        return self

    def predict(self, days: ArrayLike) -> np.ndarray:
        level, trend, damping = self.states_[-1]
        return level + trend * damped_steps((as_days(days) - self.last_day_) / self.step_, damping)


class GreyModel(RegressorMixin, BaseEstimator):
    """The grey model GM(1,1): the running sum X of the readings follows dX/dk + a X = b.

    It needs positive readings, so it is fitted to `sign_ * reading + shift_`. The sign makes their
    mean positive. If any is still not positive, the shift lifts the least to the readings' range.
    """

    def fit(self, days: ArrayLike, values: ArrayLike) -> Self:
        days, values = as_series(days, values, 3)
        self.first_day_, (self.step_, values) = days[0], evenly(days, values)
        self.sign_ = -1.0 if values.mean() < 0 else 1.0
        values = self.sign_ * values
        self.shift_ = 0.0 if values.min() > 0 else (np.ptp(values) or 1.0) - values.min()
        values = values + self.shift_
        background = np.cumsum(values)[1:] - values[1:] / 2  # means of neighbouring sums
        design = np.column_stack([-background, np.ones(len(background))])
        self.a_, self.b_ = np.linalg.lstsq(design, values[1:])[0]
        self.first_ = values[0]
        return self

    def predict(self, days: ArrayLike) -> np.ndarray:
        k = (as_days(days) - self.first_day_) / self.step_
        # X(k) - X(k - 1), in a form that holds as a tends to 0, and cannot overflow.
        growth = np.exp(np.minimum(-self.a_ * k, 50))
        values = (self.b_ - self.a_ * self.first_) * exprel(self.a_) * growth
        return self.sign_ * (np.where(k == 0, self.first_, values) - self.shift_)
