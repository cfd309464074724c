"""The paper's split, Monte Carlo validation, folds of rows and folds of groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from karstwave.models.evaluation import (
    Split,
    Track,
    coverage,
    make_folds,
    regression_scores,
    twin_groups,
    untracked,
)
from karstwave.models.liquefaction.model import MODELS, Prediction, Regression
from karstwave.models.liquefaction.terms import Terms

_MOST_GROUP_FOLDS = 20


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


@dataclass(frozen=True)
class Validation:
    splits: dict[str, list[Split]]  # by protocol
    tested: dict[
        str, dict[str, list[Prediction]]
    ]  # of each split's test rows, by protocol and model
    fitted: dict[str, Prediction]  # of the training rows of the paper's split, by model

    def held_out(self) -> dict[str, dict[str, Prediction]]:
        """A prediction for every row, by model, for each protocol whose folds cover the table."""
        return {
            name: {model: _pooled(each, splits) for model, each in self.tested[name].items()}
            for name, splits in self.splits.items()
            if name != "monte_carlo"
        }

    def scores(self, y: np.ndarray, terms: Terms) -> dict[str, dict[str, Any]]:
        """By protocol, then by model."""
        results: dict[str, dict[str, Any]] = {
            "paper_training": {},
            "paper_test": {},
            "monte_carlo": {},
        }
        random = self.splits["monte_carlo"]
        for model, predictions in self.tested["monte_carlo"].items():
            pairs = zip(random, predictions, strict=True)
            runs = [_scores(y[test], each, terms) for (_, test), each in pairs]
            results["paper_training"][model] = regression_scores(
                y[random[0][0]], self.fitted[model].mean
            )
            results["paper_test"][model] = runs[0]
            results["monte_carlo"][model] = {
                key: np.mean([each[key] for each in runs])
                for key in ("r2", "rmse", "mae", "coverage")
            } | {"r2_by_split": [each["r2"] for each in runs]}
        for name, by_model in self.held_out().items():
            results[name] = {model: _scores(y, each, terms) for model, each in by_model.items()}
        return results


def validate(
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None,
    splits: dict[str, list[Split]],
    track: Track = untracked,
) -> Validation:
    """Fit every model to each split's training rows, and predict its test rows."""

    def of(rows: np.ndarray) -> np.ndarray | None:
        return None if groups is None else groups[rows]

    found = Validation(splits, {name: {model: [] for model in MODELS} for name in splits}, {})
    jobs = [(name, *split) for name in splits for split in splits[name]]
    for name, train, test in track("Validation", jobs):
        for model, predictions in found.tested[name].items():
            regression = Regression(model).fit(X[train], y[train], of(train))
            if name == "monte_carlo" and not predictions:
                found.fitted[model] = regression.distribution(X[train], of(train))
            predictions.append(regression.distribution(X[test], of(test)))
    return found


def _pooled(predictions: list[Prediction], splits: list[Split]) -> Prediction:
    """The predictions of folds that cover the table, in the order of its rows."""
    order = np.argsort(np.concatenate([test for _, test in splits]))
    return Prediction(*(np.concatenate(each)[order] for each in zip(*predictions, strict=True)))


def _scores(y: np.ndarray, prediction: Prediction, terms: Terms) -> dict[str, Any]:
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


def grade_scores(
    grade: float, measured: np.ndarray, frames: dict[str, pd.DataFrame]
) -> dict[str, Any]:
    """How well the held-out probabilities foretell which rows pass a grade."""
    passed = measured > grade
    scores: dict[str, Any] = {
        "above": grade,
        "share": passed.mean(),
        "brier_of_share": passed.var(),
    }
    for name, frame in frames.items():
        probability = frame[f"probability above {grade:g}"]
        scores[name] = {"mean": probability.mean(), "brier": ((probability - passed) ** 2).mean()}
    return scores
