"""The paper's study: every locator, feature set and layout, scored its way and on unseen solves."""

from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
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
        model = f"knn (k = {self.neighbours})" if self.neighbours else self.model
        return f"{model}, {self.sensors} sensors, set {self.features}, {self.target}, {self.picks}"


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


def run_trial(
    trial: Trial, features: np.ndarray, labels: np.ndarray, solves: np.ndarray, settings: Learning
) -> tuple[dict[str, Any], np.ndarray]:
    """The trial's scores, and each case's error (m) when its whole solve is held out."""
    labels = labels[:, : TARGETS[trial.target]]
    locator = make_locator(
        trial.model, settings.model_copy(update={"neighbours": trial.neighbours})
    )
    repeats = settings.forest_splits if trial.model == "forest" else settings.splits
    scores = []
    for index, (train, test) in enumerate(random_splits(len(labels), repeats, settings.seed)):
        predicted = locator.fit(features[train], labels[train]).predict(features[test])
        scores.append(hit_rates(errors(predicted, labels[test]), settings.tolerances))
        if index == 0:
            fits = {
                "train_r2": float(locator.score(features[train], labels[train])),
                "test_r2": float(r2_score(labels[test], predicted)),
            }
    random_split = {key: float(np.mean([score[key] for score in scores])) for key in scores[0]}
    spread = {
        f"{key}_std": float(np.std([score[key] for score in scores]))
        for key in scores[0]
        if repeats > 1
    }

    unseen = np.empty_like(labels)
    for train, test in held_out_folds(solves, settings.folds, settings.seed):
        unseen[test] = locator.fit(features[train], labels[train]).predict(features[test])
    error = errors(unseen, labels)
    row = asdict(trial) | {
        "random_split": random_split | spread | fits | {"splits": repeats},
        "held_out_solves": hit_rates(error, settings.tolerances)
        | {"test_r2": float(r2_score(labels, unseen))},
    }
    return row, error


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
