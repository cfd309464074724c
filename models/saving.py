"""Fitted models as skops files, which hold data and never code."""

from pathlib import Path

import skops.io
from sklearn.base import BaseEstimator

_TRUSTED = ["sklearn.tree._tree.Tree"]  # beyond what skops trusts by itself


def model_bytes(model: BaseEstimator) -> bytes:
    return skops.io.dumps(model)


def load_model(path: Path | str) -> BaseEstimator:
    """Load a saved model, refusing any type that karstwave's own models do not hold."""
    return skops.io.load(path, trusted=_TRUSTED)
