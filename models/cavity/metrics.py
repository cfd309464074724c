"""What `metrics.json` says about a campaign."""

from typing import Any

import numpy as np
import xarray as xr

from karstwave.features.cases import label_matrix
from karstwave.features.rays import reflected_paths, ring_positions
from karstwave.models.cavity.scoring import random_splits
from karstwave.models.cavity.study import Trial, peak_times
from karstwave.scenario.settings import Scenario
from karstwave.solver.solution import Solution


def find_row(rows: list[dict[str, Any]], trial: Trial) -> dict[str, Any] | None:
    return next((row for row in rows if vars(trial).items() <= row.items()), None)


def picked_and_ray_times(scenario: Scenario, cases: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each case's second peak at its first sensor, and ray theory's reflection time there, s."""
    lengths, _ = reflected_paths(label_matrix(cases), ring_positions(scenario.sensors.radius, 1))
    picked = peak_times(cases, scenario.models.sensor_counts[0])[:, 0]
    return picked, scenario.source.launch_time + lengths[:, 0] / scenario.soil.p_speed


def _ray_check(scenario: Scenario, cases: xr.Dataset) -> dict[str, Any]:
    picked, ray = picked_and_ray_times(scenario, cases)
    labels = label_matrix(cases)
    nearest = (cases.rotation.values == 0) & (
        labels[:, 0] == labels[cases.rotation.values == 0, 0].min()
    )
    return {
        "median_lag_s": float(np.median(picked - ray)),
        "share_within_10ms": float((np.abs(picked - ray) <= 0.01).mean()),
        "least_offset": [
            dict(zip(("offset", "cover", "diameter", "picked_s", "ray_s"), row, strict=True))
            for row in np.column_stack([labels[:, [0, 2, 3]], picked, ray])[nearest].tolist()
        ],
    }


def paper_metrics(
    scenario: Scenario, cases: xr.Dataset, rows: list[dict[str, Any]], baselines: list[Any]
) -> dict[str, Any]:
    """The study's scores. A headline is None if the settings leave its trial or tolerance out."""
    [(train, test)] = random_splits(cases.sizes["case"], 1, scenario.models.seed)
    headline = find_row(rows, Trial("knn", 6, neighbours=scenario.models.neighbours)) or {}
    return {
        "cases": cases.sizes["case"],
        "train_cases": len(train),
        "test_cases": len(test),
        "knn_6_sensors_within_2m": headline.get("random_split", {}).get("within_2m"),
        "knn_6_sensors_within_2m_held_out": headline.get("held_out_solves", {}).get("within_2m"),
        "trials": rows,
        "sphere_fit": baselines,
        "ray_theory": _ray_check(scenario, cases),
    }


def solve_metrics(solutions: list[Solution]) -> dict[str, Any]:
    """Sizes, costs and energy errors, and the scatter of the intact solve, which comes first."""

    def spread(key: str) -> dict[str, float]:
        values = [solution.summary[key] for solution in solutions]
        return {
            "mean": float(np.mean(values)),
            "median": float(np.median(values)),
            "max": max(values),
        }

    intact = solutions[0].acceleration
    return {
        "count": len(solutions),
        "intact_ring_scatter": float(
            np.linalg.norm(intact - intact.mean(axis=0)) / (np.linalg.norm(intact) or 1)
        ),
        **{key: spread(key) for key in ("elements", "solve_cpu_s", "setup_cpu_s", "energy_error")},
    }
