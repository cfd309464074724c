"""The pillar classifiers, and that their validation does not leak."""

import copy

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from karstwave.models.evaluation import make_folds, twin_groups
from karstwave.models.pillars.classifier import PLAIN, StabilityClassifier
from karstwave.models.pillars.forest import Forest
from karstwave.models.pillars.learners import oversampled
from karstwave.models.pillars.safety import STATES, classes_by_limits, safety_factor
from karstwave.models.pillars.study import nested_validation, paper_test
from karstwave.models.saving import load_model, model_bytes

QUICK = StabilityClassifier(draws=1, folds=3)


def slanted(rows, seed=0, features=8):
    """Classes either side of a slanted plane, which trees fit badly."""
    X = np.random.default_rng(seed).normal(size=(rows, features))
    return X, np.where(X.sum(axis=1) > 0, "failed", "stable")


def test_the_forest_agrees_with_scikit_learns():
    (X, y), (unseen, _) = slanted(100, features=4), slanted(200, 1, features=4)
    ours, theirs, again = (
        kind(300, random_state=seed).fit(X, y).predict_proba(unseen)
        for kind, seed in ((Forest, 0), (RandomForestClassifier, 1), (RandomForestClassifier, 2))
    )
    assert np.abs(ours - theirs).mean() < 1.3 * np.abs(again - theirs).mean()


def test_smote_balances_as_in_the_paper_and_copes_with_tiny_classes():
    X, y = np.random.default_rng(0).normal(size=(236, 5)), np.repeat([0, 1, 2], [100, 53, 83])
    more, classes = oversampled(X, y, 89)
    assert np.bincount(classes).tolist() == [100] * 3
    assert np.array_equal(more[:236], X)
    assert np.bincount(oversampled(X[:9], np.repeat([0, 1, 2], [6, 2, 1]), 0)[1]).tolist() == [
        6,
        6,
        1,
    ]


def test_folds_never_split_a_group_or_identical_rows():
    X = np.random.default_rng(0).normal(size=(20, 2))[np.arange(60) % 20]
    folds = make_folds(60, 5, 0, np.arange(60) % 2, twin_groups(X))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
    assert not any(set(train % 20) & set(test % 20) for train, test in folds)


def test_on_noise_only_the_papers_test_finds_skill():
    X, y = np.random.default_rng(0).normal(size=(150, 8)), np.repeat([0, 1, 2], [100, 25, 25])
    nested = nested_validation(QUICK, X, y, None, folds=3, repeats=1).scores(y)
    assert max(scores["recall"] for scores in nested.values()) < 0.45  # chance is 1/3
    assert paper_test(QUICK, X, y)["models"]["forest"]["recall"] > 0.7


def test_a_class_that_only_names_the_mine_is_not_learnt_when_mines_are_held_out():
    random, mines = np.random.default_rng(0), np.arange(160) // 4
    X, y = random.normal(size=(40, 3))[mines] + random.normal(0, 0.01, (160, 3)), mines % 2
    by_row, by_mine = (
        nested_validation(QUICK, X, y, groups, folds=3, repeats=1).scores(y)["recommended"][
            "accuracy"
        ]
        for groups in (None, mines)
    )
    assert by_row > 0.85
    assert by_mine < 0.7


def test_a_clearly_better_model_replaces_the_plain_forest_and_survives_saving(tmp_path):
    (X, y), (unseen, truth) = slanted(200), slanted(300, 1)
    model = StabilityClassifier(draws=1, folds=3).fit(X, y)
    assert model.recommended_ != PLAIN
    assert model.score(unseen, truth) > 0.93
    for name in "knn", "svm", "stacking_forest", "stacking_lda":
        other = copy.copy(model)
        other.recommended_ = name
        expected = other.predict_proba(unseen)
        (path := tmp_path / "model.skops").write_bytes(model_bytes(other.prune()))
        assert np.array_equal(load_model(path).predict_proba(unseen), expected)


def test_the_order_of_the_columns_does_not_matter():
    X, y = slanted(40, features=3)
    one = StabilityClassifier(1, 2).fit(X, y).predict_proba(X + 0.3)
    other = StabilityClassifier(1, 2).fit(X[:, ::-1], y).predict_proba(X[:, ::-1] + 0.3)
    assert np.array_equal(one, other)


@pytest.mark.slow
def test_folds_give_the_same_on_several_processes():
    X, classes = slanted(40, features=3)
    y = (classes == "failed").astype(int)
    one, two = (nested_validation(QUICK, X, y, None, 2, 1, workers) for workers in (1, 2))
    assert np.allclose(one.probabilities, two.probabilities)


def test_a_model_that_is_asked_for_is_used():
    X, y = slanted(40, features=3)
    model = StabilityClassifier(1, 2, model="stacking_knn").fit(X, y)
    assert np.array_equal(model.predict(X - 0.4), model.predict_each(X - 0.4)["stacking_knn"])


def test_the_safety_factor_by_hand():
    # At W/H = 1: confinement 0.46 × 0.24304^1.4 = 0.06349, and friction 2 √c / (1 - c) = 0.5381.
    factor = safety_factor(np.array([1, 0.2]), np.array([100, 100]), np.array([30, 30]))
    assert factor == pytest.approx([44 * (0.68 + 0.52 * 0.5381) / 30, 44 * 0.68 / 30], rel=1e-4)
    factors = np.array([0.9, 1.2, 1.5])
    assert classes_by_limits(factors, list(STATES)).tolist() == [2, 1, 0]
    assert classes_by_limits(factors, ["stable", "failed"]).tolist() == [1, 0, 0]
