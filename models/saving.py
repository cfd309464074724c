"""Fitted models as skops files, which hold data and never code."""

import zipfile
from pathlib import Path
from typing import Any

import skops.io

_OURS = {
    "pillars.classifier": ["StabilityClassifier"],
    "pillars.forest": ["Forest"],
    "pillars.study": ["PillarModel"],
    "liquefaction.processes": ["GaussianProcess", "TrendProcess"],
    "liquefaction.regressors": ["LeastSquaresSVM", "MultipleRegression", "PartialLeastSquares"],
    "liquefaction.model": ["LiquefactionModel", "Regression"],
    "liquefaction.terms": ["Terms"],
}
_TRUSTED = [  # beyond what skops trusts by itself
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    *(f"karstwave.models.{module}.{name}" for module, names in _OURS.items() for name in names),
]


def model_bytes(model: Any) -> bytes:
    return skops.io.dumps(model, compression=zipfile.ZIP_DEFLATED)


def load_model(path: Path | str) -> Any:
    """Load a saved model, refusing any type that karstwave's own models do not hold."""
    return skops.io.load(path, trusted=_TRUSTED)
