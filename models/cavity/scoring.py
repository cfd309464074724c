"""Hits, and the two ways to split cases for testing."""

from collections.abc import Iterable

import numpy as np
from sklearn.model_selection import GroupKFold, ShuffleSplit

Split = tuple[np.ndarray, np.ndarray]


def errors(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each case's distance between top points or, if predicted and larger, its diameter's error."""
    difference = predicted - truth[:, : predicted.shape[1]]
    return np.column_stack(
        [np.linalg.norm(difference[:, :3], axis=1), np.abs(difference[:, 3:])]
    ).max(axis=1)


def is_hit(error: np.ndarray, tolerance: float) -> np.ndarray:
    # Labels on a grid put many errors exactly on a tolerance, where rounding must not decide.
    return error <= tolerance + 1e-9


def hit_rates(error: np.ndarray, tolerances: Iterable[float]) -> dict[str, float]:
    """The share of cases within each tolerance (m), keyed as `within_2m`."""
    return {
        f"within_{tolerance:g}m": float(is_hit(error, tolerance).mean()) for tolerance in tolerances
    }


def random_splits(cases: int, count: int, seed: int) -> list[Split]:
    """The paper's 4:1 splits. They put rotations of one solve on both sides, so they flatter."""
    return list(ShuffleSplit(count, test_size=0.2, random_state=seed).split(np.empty(cases)))


def held_out_folds(solves: np.ndarray, folds: int, seed: int) -> list[Split]:
    """Folds that keep all rotations of a solve together, given the solve of each case."""
    splitter = GroupKFold(min(folds, len(np.unique(solves))), shuffle=True, random_state=seed)
    return list(splitter.split(solves, groups=solves))
