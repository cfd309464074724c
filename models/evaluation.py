"""Splits and scores that the table studies share."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)

Split = tuple[np.ndarray, np.ndarray]  # rows to train on, and rows to test
Track = Callable[[str, Sequence[Any]], Iterable[Any]]  # yields a stage's items, showing progress


def untracked(stage: str, items: Sequence[Any]) -> Iterable[Any]:
    return items


def make_folds(
    rows: int,
    count: int,
    seed: int,
    classes: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> list[Split]:
    """Shuffled folds, fewer if need be, that share out the classes and never split a group."""
    if groups is not None and len(np.unique(groups)) < 2:
        groups = None
    count = min(count, rows if groups is None else len(np.unique(groups)))
    if classes is not None:
        count = max(2, min(count, np.unique(classes, return_counts=True)[1].max()))
    if groups is None:
        kind = KFold if classes is None else StratifiedKFold
    else:
        kind = GroupKFold if classes is None else StratifiedGroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the studies say so once
        folds = kind(count, shuffle=True, random_state=seed).split(np.zeros(rows), classes, groups)
        return [(train, test) for train, test in folds if len(train) and len(test)]


def twin_groups(X: np.ndarray) -> np.ndarray | None:
    """For each row, the first row with the same features; or None if all rows differ."""
    filled = np.nan_to_num(X, nan=np.inf)
    _, firsts, groups = np.unique(filled, axis=0, return_index=True, return_inverse=True)
    return firsts[groups] if len(firsts) < len(X) else None


def rms(errors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def coverage(measured: ArrayLike, low: ArrayLike, high: ArrayLike) -> float | None:
    inside = np.less_equal(low, measured) & np.less_equal(measured, high)
    return float(inside.mean()) if inside.size else None


def regression_scores(measured: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    return {
        "r2": metrics.r2_score(measured, predicted),
        "rmse": rms(measured - predicted),
        "mae": metrics.mean_absolute_error(measured, predicted),
    }


def classification_scores(actual: np.ndarray, predicted: np.ndarray, count: int) -> dict[str, Any]:
    """Accuracy, macro averages and the confusion matrix, of classes numbered from 0."""
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        actual, predicted, average="macro", zero_division=0
    )
    return {
        "accuracy": metrics.accuracy_score(actual, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "confusion": metrics.confusion_matrix(actual, predicted, labels=range(count)).tolist(),
    }
