"""The paper's study: every locator, feature set and layout, scored its way and on unseen solves."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn import config_context
from sklearn.metrics import r2_score

from karstwave.features.cases import feature_matrix
from karstwave.features.picks import FEATURE_SETS, FEATURES
from karstwave.models.cavity.locators import LOCATORS, make_locator
from karstwave.models.cavity.scoring import errors, held_out_folds, hit_rates, random_splits
from karstwave.models.cavity.sphere_fit import SphereFit
from karstwave.scenario.settings import Learning, Scenario

TARGETS = {"position": 3, "position_and_diameter": 4}  # how many of the labels each predicts
MOST_NEIGHBOURS = 15


@dataclass(frozen=True)
class Trial:
    """One row of the study."""

    model: str
    sensors: int
    features: str = "A"
    target: str = "position"
    picks: str = "raw"
    neighbours: int | None = None

    @property
    def name(self) -> str:
        detail = f"{self.picks} picks" if self.model == "knn" else self.target
        return f"{self.model}, {self.sensors} sensors, set {self.features}, {detail}"


def trials(scenario: Scenario) -> list[Trial]:
    """The paper's tables, its sweep of k, and KNN on our own picks."""
    settings = scenario.models
    rows = list(product(settings.sensor_counts, FEATURE_SETS, TARGETS))
    tables = [
        Trial(model, *row, neighbours=settings.neighbours if model == "knn" else None)
        for model in LOCATORS
        for row in rows
    ]
    ours = [Trial("knn", *row, "minus_intact", settings.neighbours) for row in rows]
    sweep = [
        Trial("knn", featured_layout(settings), target="position_and_diameter", neighbours=k)
        for k in range(1, min(MOST_NEIGHBOURS, scenario.fewest_training_cases()) + 1)
    ]
    return list(dict.fromkeys([*tables, *ours, *sweep]))


def featured_layout(settings: Learning) -> int:
    """The sensor count that gets the closer look: the paper's six, if it is there."""
    return 6 if 6 in settings.sensor_counts else max(settings.sensor_counts)


def sharing_work(rows: list[Trial]) -> list[list[Trial]]:
    """Group the KNN trials that differ only in k or target, as one search serves them all."""
    groups = defaultdict(list)
    for trial in rows:
        search = trial.sensors, trial.features, trial.picks
        groups[search if trial.model == "knn" else trial].append(trial)
    return list(groups.values())


@config_context(skip_parameter_validation=True)  # else repeated for each of thousands of trees
def _predict(
    group: list[Trial], settings: Learning, known: np.ndarray, labels: np.ndarray, asked: np.ndarray
) -> list[np.ndarray]:
    """Each trial's labels for the features `asked`, after learning the labels of those `known`."""
    if group[0].model != "knn":
        locator = make_locator(group[0].model, settings)
        return [
            locator.fit(known, labels[:, : TARGETS[trial.target]]).predict(asked) for trial in group
        ]
    scale, knn = make_locator("knn", settings).fit(known, labels)
    most = max(trial.neighbours or 1 for trial in group)
    nearest = labels[knn.kneighbors(scale.transform(asked), most, return_distance=False)]
    return [nearest[:, : trial.neighbours, : TARGETS[trial.target]].mean(axis=1) for trial in group]


def _r2(predicted: np.ndarray, labels: np.ndarray) -> float:
    return float(r2_score(labels[:, : predicted.shape[1]], predicted))


def run_trials(
    group: list[Trial],
    features: np.ndarray,
    labels: np.ndarray,
    solves: np.ndarray,
    settings: Learning,
) -> dict[Trial, tuple[dict[str, Any], np.ndarray]]:
    """Each trial's scores, and each case's error (m) when its whole solve is held out."""

    def predict(train: np.ndarray, test: np.ndarray | slice) -> list[np.ndarray]:
        return _predict(group, settings, features[train], labels[train], features[test])

    slow = group[0].model == "forest"
    splits = random_splits(
        len(labels), settings.forest_splits if slow else settings.splits, settings.seed
    )
    folds = held_out_folds(solves, settings.forest_folds if slow else settings.folds, settings.seed)
    (train, test), *repeats = splits
    on_all = predict(train, slice(None))
    by_split = [[predicted[test] for predicted in on_all], *(predict(*split) for split in repeats)]
    by_fold, fold_order = (
        [predict(*fold) for fold in folds],
        np.concatenate([held for _, held in folds]),
    )

    outcomes = {}
    for index, trial in enumerate(group):
        rates = pd.DataFrame(
            hit_rates(errors(predicted[index], labels[tested]), settings.tolerances)
            for predicted, (_, tested) in zip(by_split, splits, strict=True)
        )
        unseen = np.concatenate([predicted[index] for predicted in by_fold])[fold_order.argsort()]
        error = errors(unseen, labels)
        random_split = {
            **rates.mean().to_dict(),
            **rates.std().dropna().add_suffix("_std").to_dict(),
            "train_r2": _r2(on_all[index][train], labels[train]),
            "test_r2": _r2(on_all[index][test], labels[test]),
            "splits": len(splits),
        }
        held_out = hit_rates(error, settings.tolerances) | {
            "test_r2": _r2(unseen, labels),
            "folds": len(folds),
        }
        outcomes[trial] = (
            asdict(trial) | {"random_split": random_split, "held_out_solves": held_out},
            error,
        )
    return outcomes


def peak_times(cases: xr.Dataset, count: int) -> np.ndarray:
    """The paper's reflection times: (case, sensor), s."""
    return feature_matrix(cases, count)[:, FEATURES.index("peak_time") :: len(FEATURES)]


def run_baseline(times: np.ndarray, labels: np.ndarray, scenario: Scenario) -> dict[str, Any]:
    """Score the sphere fit on every case. It learns nothing, so it needs no split."""
    baseline = SphereFit(
        scenario.sensors.radius, scenario.soil.p_speed, scenario.source.launch_time
    )
    fitted = baseline.fit(times).predict(times)
    examples = np.random.default_rng(scenario.models.seed).permutation(len(labels))[:5]
    return {
        "sensors": times.shape[1],
        **{
            target: hit_rates(errors(fitted[:, :count], labels), scenario.models.tolerances)
            for target, count in TARGETS.items()
        },
        "median_position_error_m": float(np.median(errors(fitted[:, :3], labels))),
        "share_with_no_diameter": float((fitted[:, 3] == 0).mean()),
        "examples": [{"true": labels[i].tolist(), "fitted": fitted[i].tolist()} for i in examples],
    }
