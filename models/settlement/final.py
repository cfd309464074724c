"""Final settlement under a constant load, by the hyperbolic and Asaoka methods."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from karstwave.models.settlement.forecasters import as_days, as_series

FEWEST_READINGS = 5
_LEAST_FIT = 0.8  # R² of the curve against the readings
_FURTHEST = 3  # the final change may be this many times the change seen
_ASAOKA_STEPS = 15  # at most: over short steps, noise biases the slope towards 0


class _SettlingCurve(RegressorMixin, BaseEstimator):
    """A curve from the first reading towards a limit.

    Attributes:
        final_: The final reading in mm, or None if the readings do not support one.
        doubt_: Why not.
    """

    def fit(self, days: ArrayLike, values: ArrayLike) -> Self:
        days, values = as_series(days, values, FEWEST_READINGS)
        self.first_day_, self.first_ = days[0], values[0]
        change, self.final_, self.doubt_ = values - values[0], None, "not levelling off"
        if np.count_nonzero(change) < 3:
            self.doubt_ = "no movement"
        elif (total := self._fit_change(days - days[0], change)) is not None:
            if self.score(days, values) < _LEAST_FIT:
                self.doubt_ = "the curve does not fit"
            elif abs(total) > _FURTHEST * np.abs(change).max():
                self.doubt_ = "too early to tell"
            else:
                self.final_, self.doubt_ = float(values[0] + total), ""
        return self

    def _fit_change(self, time: np.ndarray, change: np.ndarray) -> float | None:
        """Fit the curve, and return its limit if it has one."""
        raise NotImplementedError


class Hyperbolic(_SettlingCurve):
    """s = s₀ + t / (a + b t), from the straight line of t / (s - s₀) against t."""

    def _fit_change(self, time: np.ndarray, change: np.ndarray) -> float | None:
        time, change = time[change != 0], change[change != 0]
        # These weights undo the plot's blowing up of the noise in the earliest readings.
        self.b_, self.a_ = np.polyfit(time, time / change, 1, w=change**2 / time)
        return 1 / self.b_ if self.a_ * self.b_ > 0 else None

    def predict(self, days: ArrayLike) -> np.ndarray:
        time = as_days(days) - self.first_day_
        return self.first_ + time / (self.a_ + self.b_ * time)

    def day_of(self, value: float) -> float | None:
        """When the curve reaches a value, or None if it never does."""
        change = value - self.first_
        if self.final_ is None or not 0 < self.b_ * change < 1:
            return None
        return float(self.first_day_ + self.a_ * change / (1 - self.b_ * change))


class Asaoka(_SettlingCurve):
    """s(k) = β₀ + β₁ s(k - 1) at even steps, which ends at β₀ / (1 - β₁)."""

    def _fit_change(self, time: np.ndarray, change: np.ndarray) -> float | None:
        grid, self.step_ = np.linspace(0, time[-1], min(len(time), _ASAOKA_STEPS + 1), retstep=True)
        even = np.interp(grid, time, change)
        design = np.column_stack([even[:-1], np.ones(len(even) - 1)])
        self.slope_, intercept = np.linalg.lstsq(design, even[1:])[0]
        if not 0 < self.slope_ < 1:
            return None
        self.total_ = intercept / (1 - self.slope_)
        return self.total_

    def predict(self, days: ArrayLike) -> np.ndarray:
        steps = (as_days(days) - self.first_day_) / self.step_
        return self.first_ + self.total_ * (1 - self.slope_**steps)
