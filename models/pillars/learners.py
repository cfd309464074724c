"""The paper's six classifiers, and SMOTE. Its table of search ranges is lost, so these are ours."""

import warnings
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy.special import softmax
from scipy.stats import loguniform, uniform
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from karstwave.models.pillars.forest import Forest

Settings = dict[str, Any]
RANGES: dict[str, Settings] = {
    "forest": {"max_features": ["sqrt", 0.5, 0.8], "min_samples_leaf": [1, 2, 4]},
    "knn": {"n_neighbors": [1, 3, 5, 7, 11], "weights": ["uniform", "distance"], "p": [1, 2]},
    "svm": {"C": loguniform(1, 300), "gamma": loguniform(0.03, 2)},
    "lda": {"shrinkage": uniform(0.001, 0.5)},
    "mlp": {"hidden_layer_sizes": [8, 16, 32], "alpha": loguniform(0.03, 3)},
    "logistic": {"C": loguniform(0.1, 100)},
}
LEARNERS = tuple(RANGES)


def draw_settings(name: str, draws: int, seed: int) -> list[Settings]:
    if all(isinstance(values, list) for values in RANGES[name].values()):
        draws = min(draws, len(ParameterGrid(RANGES[name])))
    return list(ParameterSampler(RANGES[name], draws, random_state=seed))


def oversampled(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fill each class up to the largest by SMOTE; the new rows come last. One row cannot be."""
    classes, counts = np.unique(y, return_counts=True)
    short = (counts > 1) & (counts < counts.max())
    if not short.any():
        return X, y
    smote = SMOTE(
        sampling_strategy=dict.fromkeys(classes[short], int(counts.max())),
        k_neighbors=int(min(5, counts[short].min() - 1)),
        random_state=seed,
    )
    return smote.fit_resample(X, y)


def fit_learner(
    name: str, settings: Settings, X: np.ndarray, y: np.ndarray, seed: int, trees: int
) -> BaseEstimator:
    if not 1 < len(np.unique(y)) < len(y):  # a fold of a tiny table
        return DummyClassifier().fit(X, y)
    if name == "knn":
        settings = settings | {"n_neighbors": min(settings["n_neighbors"], len(y))}
    recipes: dict[str, tuple[Any, Settings]] = {
        "forest": (Forest, {"trees": trees, "random_state": seed}),
        "knn": (KNeighborsClassifier, {"algorithm": "brute"}),
        "svm": (SVC, {}),
        "lda": (LinearDiscriminantAnalysis, {"solver": "lsqr"}),
        "mlp": (MLPClassifier, {"solver": "lbfgs", "max_iter": 60, "random_state": seed}),
        "logistic": (LogisticRegression, {"solver": "newton-cholesky"}),
    }
    kind, fixed = recipes[name]
    with warnings.catch_warnings():
        # The MLP is stopped early on purpose, and the study itself warns of tiny classes.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Only one sample|The number of unique classes")
        return kind(**fixed, **settings).fit(X, y)


def votes(model: BaseEstimator, X: np.ndarray, classes: int) -> np.ndarray:
    """Uncalibrated probabilities (row, class), with 0 for a class that training lacked."""
    shares = np.zeros((len(X), classes))
    if isinstance(model, SVC):
        margins = model.decision_function(X)
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        shares[:, model.classes_] = softmax(margins, axis=1)
    else:
        shares[:, model.classes_] = model.predict_proba(X)
    return shares
