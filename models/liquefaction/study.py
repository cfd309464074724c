"""The five models under four kinds of validation, and the model that is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin

from karstwave.models.case_model import CaseModel, standardiser
from karstwave.models.evaluation import (
    Split,
    coverage,
    make_folds,
    regression_scores,
    twin_groups,
)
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
_MOST_GROUP_FOLDS = 20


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


def make_splits(
    X: np.ndarray, groups: np.ndarray | None, folds: int, splits: int, seed: int
) -> dict[str, list[Split]]:
    """By protocol. Identical rows stay together, and the first random 2:1 split is the paper's."""
    rows, twins = len(X), twin_groups(X)
    protocols = {
        "monte_carlo": [make_folds(rows, 3, seed + run, groups=twins)[0] for run in range(splits)],
        "folds": make_folds(rows, folds, seed, groups=twins),
    }
    if groups is not None:
        protocols["by_group"] = make_folds(rows, _MOST_GROUP_FOLDS, seed, groups=groups)
    return protocols


def fit_split(
    model: str, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, split: Split
) -> Prediction:
    """Fit on a split's training rows, and predict its test rows."""
    train, test = split
    known, unseen = (None, None) if groups is None else (groups[train], groups[test])
    return Regression(model).fit(X[train], y[train], known).distribution(X[test], unseen)


def pooled(predictions: list[Prediction], splits: list[Split]) -> Prediction:
    """The predictions of folds that cover the table, in the order of its rows."""
    order = np.argsort(np.concatenate([test for _, test in splits]))
    return Prediction(*(np.concatenate(each)[order] for each in zip(*predictions, strict=True)))


def scores(y: np.ndarray, prediction: Prediction, terms: Terms) -> dict[str, Any]:
    """On the modelled scale, except for `in_target_units`."""
    low, high = prediction.interval()
    return regression_scores(y, prediction.mean) | {
        "coverage": coverage(y, low, high),
        "interval_width": (high - low).mean(),
        "in_target_units": regression_scores(terms.back(y), terms.back(prediction.mean)),
    }


def recommend(results: dict[str, dict[str, Any]]) -> str:
    """The model with the least squared error, summed over the folds and the held-out groups."""
    protocols = [results[name] for name in ("folds", "by_group") if name in results]
    return min(MODELS, key=lambda model: sum(each[model]["rmse"] ** 2 for each in protocols))
