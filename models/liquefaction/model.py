"""The five models behind one interface, and the model that is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin

from karstwave.models.case_model import CaseModel, standardiser
from karstwave.models.liquefaction.processes import GaussianProcess, TrendProcess
from karstwave.models.liquefaction.regressors import (
    LeastSquaresSVM,
    MultipleRegression,
    PartialLeastSquares,
)
from karstwave.models.liquefaction.terms import Terms

MODELS = {
    "linear": MultipleRegression,
    "pls": PartialLeastSquares,
    "lssvm": LeastSquaresSVM,
    "gaussian_process": GaussianProcess,
    "trend_process": TrendProcess,
}


class Prediction(NamedTuple):
    """Student's t for each row, on the modelled scale."""

    mean: np.ndarray
    scale: np.ndarray
    dof: np.ndarray

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        half = stats.t.ppf(0.95, self.dof) * self.scale
        return self.mean - half, self.mean + half

    def frame(self, terms: Terms, grades: Sequence[float] = ()) -> pd.DataFrame:
        """The median and 90% interval in the target's unit, and the chance of each grade."""
        low, high = self.interval()
        columns = {"predicted": self.mean, "low": low, "high": high}
        frame = pd.DataFrame({name: terms.back(values) for name, values in columns.items()})
        for grade in grades:
            distance = (terms.forward(np.array(grade)) - self.mean) / np.maximum(self.scale, 1e-12)
            frame[f"probability above {grade:g}"] = stats.t.sf(distance, self.dof)
        return frame


class Regression(RegressorMixin, BaseEstimator):
    """One of `MODELS` on raw terms: it fills their gaps and standardises them first."""

    def __init__(self, model: str = "trend_process") -> None:
        self.model = model

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.standardiser_, self.is_grouped_ = standardiser(), groups is not None
        scaled, y = self.standardiser_.fit_transform(X), np.asarray(y, float)
        self.regressor_ = MODELS[self.model]().fit(scaled, y, **self._grouping(groups))
        return self

    def _grouping(self, groups: np.ndarray | None) -> dict[str, Any]:
        return {"groups": groups} if self.is_grouped_ and self.model == "trend_process" else {}

    def distribution(self, X: np.ndarray, groups: np.ndarray | None = None) -> Prediction:
        scaled = self.standardiser_.transform(X)
        mean, scale = self.regressor_.predict(scaled, True, **self._grouping(groups))
        return Prediction(mean, scale, np.full(len(mean), self.regressor_.dof_))

    def predict(self, X: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        return self.distribution(X, groups).mean


@dataclass
class LiquefactionModel(CaseModel):
    terms: Terms
    group: str | None  # the column of earthquakes; without it, a row is from a new one
    grades: list[float]
    regression: Regression

    def predict(self, rows: pd.DataFrame, groups: Sequence[str] | None = None) -> pd.DataFrame:
        """Each row's `predicted` median, `low` and `high` (90%), exceedances, and any `caution`.

        Give `groups` for sites in an earthquake that the model was trained on.
        """
        X = self.matrix(rows)
        labels = None if groups is None else np.asarray(groups, str)
        prediction = self.regression.distribution(self.terms.of(X), labels)
        frame = prediction.frame(self.terms, self.grades)
        return frame.assign(caution=self.cautions(X)).set_axis(rows.index)


def linear_coefficients(X: np.ndarray, y: np.ndarray, names: list[str]) -> dict[str, Any]:
    """The linear regression on all rows, for terms in their own units."""
    linear = Regression("linear").fit(X, y)
    scaler, weights = linear.standardiser_[-1], linear.regressor_.weights_
    slopes = weights[1:] / scaler.scale_
    return {
        "intercept": weights[0] - slopes @ scaler.mean_,
        "slopes": dict(zip(names, slopes, strict=True)),
        "per_deviation": dict(zip(names, weights[1:], strict=True)),
    }
