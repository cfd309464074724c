"""Scoring locators on blows that they have never seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from karstwave.features.channels import Channels
from karstwave.features.conditioning import band_limited_noise
from karstwave.models.cavity.scoring import errors, is_hit
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.locating import FEWEST_SENSORS, locate
from karstwave.scenario.case import Case
from karstwave.solver.solution import COMPONENTS, azimuths

USUAL_NOISE = 0.05
NOISE_LEVELS = 0.0, USUAL_NOISE, 0.2  # shares of the record's RMS
_SENSOR_COUNTS = 3, 4, 6, 8, 12


class Condition(NamedTuple):
    sensors: int
    noise: float


def conditions(compared: Iterable[int], ring: int) -> list[Condition]:
    """Every noise level for the layouts that are `compared`, and the usual one for some others."""
    others = [Condition(count, USUAL_NOISE) for count in _SENSOR_COUNTS if count <= ring]
    return sorted({*others, *(Condition(n, noise) for n in compared for noise in NOISE_LEVELS)})


@dataclass(frozen=True)
class Blows:
    """Noisy records, and the truth about them."""

    channels: Channels
    records: np.ndarray  # (blow, channel, sample)
    truth: np.ndarray  # (blow, 4): x, y, cover and diameter in m, or NaN for intact ground


def record_blows(
    cases: Sequence[Case],
    rings: Sequence[np.ndarray],
    condition: Condition,
    component: str,
    seed: int,
) -> Blows:
    """Turn each ring at random, keep some sensors and add noise. `seed` alone decides the turns."""
    sensors, random = cases[0].sensors, np.random.default_rng(seed)
    turns = random.integers(sensors.count, size=len(cases))
    kept = np.arange(condition.sensors) * sensors.count // condition.sensors
    width = max(sensors.lowpass_sigma / sensors.interval, 1)
    records, truth = [], np.full((len(cases), 4), np.nan)
    for case, ring, turn, row in zip(cases, rings, turns, truth, strict=True):
        clean = ring[kept - turn, COMPONENTS.index(component)].astype(float)
        records.append(clean + band_limited_noise(clean, condition.noise, width, random))
        for cavity in case.cavity[:1]:
            plan = cavity.offset * np.exp(2j * np.pi * turn / sensors.count)
            row[:] = plan.real, plan.imag, cavity.cover, cavity.diameter
    return Blows(Channels.at(azimuths(sensors)[kept], [component]), np.array(records), truth)


def rate(outcomes: np.ndarray) -> dict[str, Any] | None:
    """The share that are true, with Wilson's 95% interval. Each row counts as one trial."""
    if not len(outcomes):
        return None
    share = float(np.mean(outcomes))
    low, high = binomtest(round(share * len(outcomes)), len(outcomes)).proportion_ci(
        method="wilson"
    )
    return {
        "rate": share,
        "low": min(float(low), share),
        "high": max(float(high), share),
        "of": len(outcomes),
    }


def score(places: np.ndarray, truth: np.ndarray, tolerances: Iterable[float]) -> dict[str, Any]:
    """Rates for the `places` (blow, 4) at which a locator reports a cavity; NaN for none."""
    hollow, reported = ~np.isnan(truth[:, 0]), ~np.isnan(places[:, 0])
    error = errors(places[hollow], truth[hollow])
    return {
        **{f"within_{within:g}m": rate(is_hit(error, within)) for within in tolerances},
        "median_error_m": float(np.nanmedian(error)) if reported[hollow].any() else None,
        "detected": rate(reported[hollow]),
        "false_alarms": rate(reported[~hollow]),
    }


def score_waveform(atlas: Atlas, blows: Blows, tolerances: Iterable[float]) -> dict[str, Any]:
    """A cavity that is not reported, or whose record does not fit, counts as a miss."""
    with threadpool_limits(1):
        findings = [locate(atlas, record, blows.channels) for record in blows.records]
    covered = [
        (found.intervals[:, 0] <= truth) & (truth <= found.intervals[:, 1])
        if (found := finding.explanation)
        else np.zeros(4, bool)
        for finding, truth in zip(findings, blows.truth, strict=True)
        if not np.isnan(truth[0])
    ]
    return score(np.array([one.reported for one in findings]), blows.truth, tolerances) | {
        "coverage": rate(np.array(covered)),
        "coverage_by_label": np.mean(covered, axis=0).tolist() if covered else None,
        "unfit": rate(np.array([not one.fits for one in findings])),
    }


def advise(rows: list[dict[str, Any]], tolerances: Sequence[float]) -> dict[str, int] | None:
    """The fewest sensors that no larger layout clearly beats at the usual noise, and one spare."""
    usual = sorted(
        (row for row in rows if row["model"] == "waveform" and row["noise"] == USUAL_NOISE),
        key=lambda row: row["sensors"],
    )
    usual = [row for row in usual if row["sensors"] >= FEWEST_SENSORS and row["detected"]]
    keys = ["detected", *(f"within_{within:g}m" for within in tolerances)]
    for row in usual:
        # A blow or two in a small test is chance, and a twentieth of a large one is not.
        slack = max(0.05, 1.01 / row["detected"]["of"])
        larger = [other for other in usual if other["sensors"] > row["sensors"]]
        if all(other[key]["rate"] - row[key]["rate"] <= slack for other in larger for key in keys):
            return {"fewest": row["sensors"], "advised": row["sensors"] + 1}
    return None
