"""One estimator that tunes, stacks and chooses, so that an outer fold tests all of that."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin

from karstwave.models.case_model import standardiser
from karstwave.models.evaluation import make_folds, twin_groups
from karstwave.models.pillars.learners import (
    LEARNERS,
    Settings,
    draw_settings,
    fit_learner,
    oversampled,
    votes,
)

PLAIN = "plain_forest"  # no SMOTE and no search
STACKINGS = {f"stacking_{name}": name for name in LEARNERS}  # each by its top model
MODELS = PLAIN, *LEARNERS, *STACKINGS
_SEARCH_TREES, _FINAL_TREES, _PLAIN_TREES = 25, 100, 300
_MOST_SEARCH_ROWS = 500
_CLEAR_WIN = 2  # standard errors by which a model must beat the plain forest to replace it

Fold = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # training X and y; test X and rows


class StabilityClassifier(ClassifierMixin, BaseEstimator):
    """Fits the paper's twelve models and a plain forest, and predicts with the one it recommends.

    Among thirteen models scored on a few hundred rows, the top one mostly wins by luck. So the
    plain forest stays unless another beats it clearly on the inner folds.

    Args:
        draws: Settings that random search tries for each model.
        folds: Of that search.
        oversample: Apply SMOTE, to training rows only.
        model: A name from `MODELS`, to use instead of choosing.

    Attributes:
        recommended_: A name from `MODELS`.
        settings_: What the search chose, by learner.
        inner_accuracy_: By model. It steers the choice, and overstates the accuracy to expect.
    """

    def __init__(
        self,
        draws: int = 4,
        folds: int = 5,
        oversample: bool = True,
        model: str | None = None,
        random_state: int = 89,
    ) -> None:
        self.draws = draws
        self.folds = folds
        self.oversample = oversample
        self.model = model
        self.random_state = random_state

    @config_context(skip_parameter_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike, groups: np.ndarray | None = None) -> Self:
        # Sorted by content, so that the order of a table's columns cannot change the result.
        self.column_order_ = np.lexsort(np.asarray(X, float))
        X, seed = np.asarray(X, float)[:, self.column_order_], self.random_state
        self.classes_, codes = np.unique(y, return_inverse=True)
        rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:_MOST_SEARCH_ROWS])
        groups = twin_groups(X[rows]) if groups is None else np.asarray(groups)[rows]
        held = self._search(X[rows], codes[rows], groups)

        hits = {name: held[name].argmax(axis=1) == codes[rows] for name in MODELS}
        self.inner_accuracy_ = {name: float(hit.mean()) for name, hit in hits.items()}
        best = max(MODELS, key=self.inner_accuracy_.__getitem__)
        lead = hits[best].astype(int) - hits[PLAIN]
        is_clear = lead.sum() > _CLEAR_WIN * np.sqrt(lead @ lead)
        self.recommended_ = self.model or (best if is_clear else PLAIN)
        self.temperature_ = _temperature(held[self.recommended_], codes[rows])

        self.standardiser_ = standardiser().fit(X)
        scaled = self.standardiser_.transform(X)
        balanced = self._balanced(scaled, codes)
        self.models_ = {PLAIN: fit_learner("forest", {}, scaled, codes, seed, _PLAIN_TREES)}
        for stacking, name in STACKINGS.items():
            inputs = {name: balanced, stacking: (_beneath(name, held), codes[rows])}
            for model, training in inputs.items():
                self.models_[model] = fit_learner(
                    name, self.settings_[name], *training, seed, _FINAL_TREES
                )
        return self

    def _balanced(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return oversampled(X, y, self.random_state) if self.oversample else (X, y)

    def _search(
        self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """Choose `settings_`, and return each model's out-of-fold votes."""
        splits, plain = make_folds(len(X), self.folds, self.random_state, y, groups), []
        for train, test in splits:
            scaled = standardiser().fit(X[train]).transform(X)
            plain.append((scaled[train], y[train], scaled[test], test))
        balanced = [(*self._balanced(fold[0], fold[1]), *fold[2:]) for fold in plain]
        held = {PLAIN: self._out_of_fold("forest", {}, plain, 2 * _SEARCH_TREES)}
        self.settings_: dict[str, Settings] = {}
        for name in LEARNERS:
            draws = draw_settings(name, self.draws, self.random_state)
            trials = [self._out_of_fold(name, settings, balanced) for settings in draws]
            best = np.argmax([np.sum(trial.argmax(axis=1) == y) for trial in trials])
            self.settings_[name], held[name] = draws[best], trials[best]
        for stacking, name in STACKINGS.items():
            inputs = _beneath(name, held)
            folds = [(inputs[train], y[train], inputs[test], test) for train, test in splits]
            held[stacking] = self._out_of_fold(name, self.settings_[name], folds)
        return held

    def _out_of_fold(
        self, name: str, settings: Settings, folds: list[Fold], trees: int = _SEARCH_TREES
    ) -> np.ndarray:
        held = np.zeros((sum(len(fold[-1]) for fold in folds), len(self.classes_)))
        for X, y, unseen, rows in folds:
            model = fit_learner(name, settings, X, y, self.random_state, trees)
            held[rows] = votes(model, unseen, len(self.classes_))
        return held

    def _votes(self, X: ArrayLike) -> dict[str, np.ndarray]:
        scaled = self.standardiser_.transform(np.asarray(X, float)[:, self.column_order_])
        found: dict[str, np.ndarray] = {}
        for name in filter(self.models_.__contains__, MODELS):
            inputs = _beneath(STACKINGS[name], found) if name in STACKINGS else scaled
            found[name] = votes(self.models_[name], inputs, len(self.classes_))
        return found

    def predict_each(self, X: ArrayLike) -> dict[str, np.ndarray]:
        """The classes that each of the models predicts."""
        return {name: self.classes_[each.argmax(axis=1)] for name, each in self._votes(X).items()}

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The recommended model's probabilities, sharpened or softened to fit the inner folds."""
        return _tempered(self._votes(X)[self.recommended_], self.temperature_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def prune(self) -> Self:
        """Forget the models that the recommended one does not need."""
        top = STACKINGS.get(self.recommended_)
        needed = [self.recommended_, *(name for name in LEARNERS if top and name != top)]
        self.models_ = {name: self.models_[name] for name in needed}
        return self


def _beneath(top: str, found: dict[str, np.ndarray]) -> np.ndarray:
    """A stacking's inputs: the votes of the other five learners."""
    return np.hstack([found[name] for name in LEARNERS if name != top])


def _tempered(shares: np.ndarray, temperature: float) -> np.ndarray:
    return softmax(np.log(shares + 0.01) / temperature, axis=1)  # no class is ever impossible


def _temperature(held: np.ndarray, y: np.ndarray) -> float:
    def log_loss(temperature: float) -> float:
        return -np.log(_tempered(held, temperature)[np.arange(len(y)), y]).mean()

    return float(minimize_scalar(log_loss, bounds=(0.5, 10), method="bounded").x)
