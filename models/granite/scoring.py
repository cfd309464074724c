"""Scores from a confusion matrix, whose rows are true classes and columns predicted ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from karstwave.readers.images import UNLABELLED


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts of labelled pixels. Unlike scikit-learn's, it is quick enough for every frame."""
    labelled = truth != UNLABELLED
    pairs = truth[labelled].astype(np.intp) * classes + predicted[labelled]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def scores(counts: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """A class's accuracy is the paper's: the share of its labelled pixels that were found.

    A score with nothing to divide by is NaN, and is left out of the mean.
    """
    right, labelled, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        iou = right / (labelled + predicted - right)
        return {
            "global_accuracy": float(right.sum() / labelled.sum()),
            "mean_iou": float(np.nansum(iou) / np.isfinite(iou).sum()),
            "accuracy": dict(zip(classes, (right / labelled).tolist(), strict=True)),
            "iou": dict(zip(classes, iou.tolist(), strict=True)),
        }
