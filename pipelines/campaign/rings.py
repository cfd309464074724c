"""Rings of different radii, compared on the same solves: how much each hears, and how well."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from karstwave.errors import CampaignError
from karstwave.features.cases import expand_cases, feature_matrix, label_matrix
from karstwave.models.cavity import study
from karstwave.pipelines.jobs import Failure, Job, Runner, with_progress
from karstwave.scenario.case import Case
from karstwave.scenario.settings import Scenario
from karstwave.solver.solution import Solution


def _rms(traces: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(traces**2, axis=(-3, -2, -1)))


def compare_rings(
    scenario: Scenario, rings: xr.Dataset, solutions: list[Solution], runner: Runner
) -> list[dict[str, Any]]:
    """A row for each radius, if there are several. The first of `solutions` is the intact one."""
    settings, radii = scenario.models, scenario.sensors.distances
    if len(radii) == 1:
        return []
    trial = study.Trial("knn", study.featured_layout(settings), neighbours=settings.neighbours)

    def at(index: int) -> np.ndarray:
        return np.array([one.rings[index] for one in solutions])

    def arguments(index: int) -> tuple[Any, ...]:
        traces, sensors = at(index), scenario.sensors.model_copy(update={"radius": radii[index]})
        ground = Case(soil=scenario.soil, source=scenario.source, sensors=sensors)
        cases = expand_cases(
            rings.copy(data={"acceleration": traces[1:]}), traces[0], ground, [trial.sensors]
        )
        return (
            [trial],
            feature_matrix(cases, trial.sensors),
            label_matrix(cases),
            cases.ring.values,
            settings,
        )

    jobs = [
        Job(f"{radius:g} m", study.run_trials, partial(arguments, index))
        for index, radius in enumerate(radii)
    ]
    rows = []
    for index, result in with_progress(runner, "rings", jobs):
        if isinstance(result, Failure):
            raise CampaignError(
                f"training failed (the ring of {jobs[index].name}): {result.reason}"
            )
        traces, (scores, _) = at(index), result[trial]
        signatures = _rms(traces[1:] - traces[0])
        rows.append(
            {
                "radius": radii[index],
                "peak_acceleration": float(np.abs(traces[0]).max()),
                "median_signature_rms": float(np.median(signatures)),
                "median_signature_share": float(np.median(signatures) / (_rms(traces[0]) or 1)),
                **{split: scores[split] for split in ("random_split", "held_out_solves")},
            }
        )
    return sorted(rows, key=lambda row: row["radius"])
