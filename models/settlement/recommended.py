"""The recommended forecaster, whose choice of model and intervals rest on past readings alone."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from karstwave.models.settlement.forecasters import DampedTrend, GreyModel, damped_steps
from karstwave.models.settlement.pooled import MEMORY, WARM_UP, pooled_changes, unrest
from karstwave.models.settlement.site import Point, Site

CANDIDATES = "pooled", "persistence", "damped_trend", "grey"
_LEAST_LEAD = 0.1  # by which another model's past error must be smaller, to replace the pooled one
_FEWEST_SURVEYS = 3  # of evidence for that


class SiteForecaster(BaseEstimator):
    """Forecasts every point of a site, from each of its readings, as it could have at the time.

    Args:
        horizon: Readings ahead.
        window: The latest readings, to which GM(1,1) is fitted.
        level: The probability that an interval should have.
        model: A name from `CANDIDATES`, to use throughout instead of choosing.

    Attributes:
        candidates_: Each model's forecasts in mm, of shape (origin, horizon), by name.
        chosen_: The name of the model that was recommended at each origin.
        forecasts_: That model's forecasts.
    """

    def __init__(
        self, horizon: int = 5, window: int = 15, level: float = 0.9, model: str | None = None
    ) -> None:
        self.horizon = horizon
        self.window = window
        self.level = level
        self.model = model

    def fit(self, points: Sequence[Point]) -> Self:
        self.site_ = site = Site(points, self.horizon)
        scale, last = unrest(site), site.values[:, None]
        forecasts = np.array(
            [
                last + pooled_changes(site, scale),
                np.broadcast_to(last, site.ahead.shape),
                _damped_forecasts(site),
                _grey_forecasts(site, self.window),
            ]
        )
        self.candidates_ = dict(zip(CANDIDATES, forecasts, strict=True))
        self.scale_ = scale[:, None] * np.sqrt(np.maximum(site.ahead / site.step[:, None], 1))
        misses = np.moveaxis(np.abs(forecasts - last - site.change) / self.scale_, 0, -1)

        # As shares of all models' misses, so that a jump that none foresaw cannot drown the rest.
        known = site.when_known(misses / (misses.sum(axis=-1, keepdims=True) + 1e-12), WARM_UP)
        loss = site.so_far(np.nansum(known, axis=1), MEMORY)
        evidence = site.so_far(np.isfinite(known[:, 0, 0]), MEMORY)  # in readings
        lead = np.maximum(_LEAST_LEAD, 1 / np.sqrt(evidence + 1e-9))  # a lead that is not luck
        is_beaten = loss.min(axis=1) < (1 - lead) * loss[:, 0]
        is_beaten &= evidence > _FEWEST_SURVEYS * len(points)
        choice, origins = np.where(is_beaten, loss.argmin(axis=1), 0), np.arange(len(loss))
        if self.model:
            choice[:] = CANDIDATES.index(self.model)
        self.chosen_, self.forecasts_ = np.array(CANDIDATES)[choice], forecasts[choice, origins]
        self.misses_ = site.when_known(misses[origins, :, choice], WARM_UP)
        return self

    def half_widths(self, origins: np.ndarray) -> np.ndarray:
        """Half the intervals (origin, horizon) in mm; NaN until there are enough past errors.

        Each is a quantile of the latest errors at all points, as multiples of the unrest at their
        origins, times the unrest now.
        """
        order = np.argsort(self.site_.days, kind="stable")
        days, misses = self.site_.days[order], self.misses_[order]
        ends, each = np.unique(
            np.searchsorted(days, self.site_.days[origins], side="right"), return_inverse=True
        )
        window = max(60, MEMORY * len(self.site_.points))
        factors = [_quantiles(misses[max(0, end - window) : end], self.level) for end in ends]
        return np.reshape(factors, (-1, self.horizon))[each] * self.scale_[origins]

    def frame(self, origins: np.ndarray) -> pd.DataFrame:
        """A row for each of these origins and each reading ahead."""
        site, forecasts = self.site_, self.forecasts_[origins]
        half, names = self.half_widths(origins), np.array([each.name for each in site.points])
        columns = {
            "point": names[site.point[origins], None],
            "origin": site.index[origins, None] + 1,
            "ahead": np.arange(1, self.horizon + 1),
            "day": site.days[origins, None] + site.ahead[origins],
            "measured": site.values[origins, None] + site.change[origins],
            "forecast": forecasts,
            "low": forecasts - half,
            "high": forecasts + half,
            "model": self.chosen_[origins, None],
        }
        return pd.DataFrame(
            {name: np.broadcast_to(each, half.shape).ravel() for name, each in columns.items()}
        )

    def predict(self) -> pd.DataFrame:
        """The next readings: `point`, `ahead`, `day`, `forecast`, `low`, `high`, `model`."""
        return self.frame(self.site_.ends - 1).drop(columns=["origin", "measured"])


def _quantiles(misses: np.ndarray, level: float) -> list[float]:
    """The conformal quantile of each column. One with few errors borrows the others'."""
    quantiles = []
    for column in misses.T:
        own = column[np.isfinite(column)]
        pool = np.sort(own if len(own) >= 2 / (1 - level) else misses[np.isfinite(misses)])
        rank = math.ceil((len(pool) + 1) * level)
        quantiles.append(pool[rank - 1] if rank <= len(pool) else math.nan)
    return quantiles


def _damped_forecasts(site: Site) -> np.ndarray:
    states = np.vstack([DampedTrend().fit(each.days, each.values).states_ for each in site.points])
    level, trend, damping = states.T[..., None]
    return level + trend * damped_steps(site.ahead / site.step[:, None], damping)


def _grey_forecasts(site: Site, window: int) -> np.ndarray:
    forecasts = np.repeat(site.values[:, None], site.horizon, axis=1)
    for origin in np.flatnonzero(site.index >= 2).tolist():
        model = GreyModel().fit(*site.latest(origin, window))
        forecasts[origin] = model.predict(site.days[origin] + site.ahead[origin])
    return forecasts
