"""A fit to a line or to a ring, as the one result that the scenario and the report are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from karstwave.errors import InputError
from karstwave.features.spectra import Spectra
from karstwave.models.ground.estimate import Estimate
from karstwave.models.ground.layering import rockhead, water_table
from karstwave.models.ground.line import fit_line
from karstwave.models.ground.overlay import Overlay, overlay
from karstwave.models.ground.ring import fit_ring
from karstwave.models.ground.soil import materials_at
from karstwave.pipelines.calibrate.recorded import recorded_line, recorded_table
from karstwave.pipelines.calibrate.records import ring_traces, shot_of
from karstwave.pipelines.calibrate.sensors import duration_for, sensors_for
from karstwave.pipelines.calibrate.start import Start
from karstwave.pipelines.jobs import log
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Record
from karstwave.scenario.case import Case
from karstwave.scenario.recorded import Recorded
from karstwave.scenario.settings import Scenario
from karstwave.scenario.soil import THINNEST_LAYER, Material
from karstwave.solver.layered import Profile
from karstwave.solver.solution import Solution

_MOST_OVERLAYS = 4
_MOST_ADDED = 6  # of a start's layers, which with the fitted ones fill a scenario
_HEARD = 0.1  # of a spectrum's peak


@dataclass(frozen=True, eq=False)
class Calibration:
    estimate: Estimate
    profile: Profile  # the estimate's, over any deeper layers of the start's
    strengths: list[Material]  # for each of its layers
    band: tuple[float, float]  # Hz
    sensors: dict[str, Any]  # the scenario's table
    overlays: dict[str, Overlay]  # by title
    recorded: Recorded | None  # for the campaign's report
    notes: list[str]
    spectra: Spectra | None = None  # of a line

    @property
    def method(self) -> str:
        return "line" if self.spectra else "ring"


def _over_start(estimate: Estimate, start: Start) -> tuple[Profile, list[str]]:
    """The fitted layers, then the start's where the records say nothing; and where they differ."""
    fitted = estimate.profile
    known = Profile.of(start.scenario.soil)
    notes = [
        f"{start.name} has {what} at {depth:g} m, which the records do not support."
        for what, depth, found in [
            ("the water table", water_table(known), estimate.water_table),
            ("rockhead", rockhead(known), estimate.rockhead),
        ]
        if depth < estimate.depth and not found.low <= depth <= found.high
    ]
    deeper = known.top > max(estimate.depth, fitted.top[-1] + THINNEST_LAYER)
    deeper &= (np.cumsum(deeper) <= _MOST_ADDED) & np.isinf(rockhead(fitted))
    if deeper.any():
        notes.append(f"The layers from {known.top[deeper][0]:g} m down are those of {start.name}.")
    fields = (np.append(own, more[deeper]) for own, more in zip(fitted[:5], known[:5], strict=True))
    return Profile._make([*fields, fitted.constant_q]), notes


def from_line(records: Sequence[Record], layout: Layout, start: Start | None) -> Calibration:
    scenario = start.scenario if start else Scenario()
    shots = [shot_of(record, layout) for record in records]
    fit = fit_line(shots, Profile.of(scenario.soil) if start else None)
    profile, on_start = _over_start(fit.estimate, start) if start else (fit.estimate.profile, [])
    sensors = sensors_for(profile, fit.band[1], scenario)
    band = fit.band[0], sensors["lowpass"]
    overlays = {
        gather.title: overlay(gather, fit.estimate.profile, band)
        for gather in sorted(fit.gathers, key=lambda one: -len(one.names))[:_MOST_OVERLAYS]
    }
    return Calibration(
        fit.estimate,
        profile,
        materials_at(scenario.soil, profile),
        fit.band,
        sensors,
        overlays,
        recorded_line(overlays, profile, sensors),
        fit.notes + on_start,
        fit.spectra,
    )


def _draft_solve(case: Case) -> Solution:
    from karstwave.pipelines.capacity import free_cores
    from karstwave.pipelines.solve import solve

    log.info("Solving the blow with a surface shear speed of %.0f m/s.", case.soil.s_speed)
    return solve(case, free_cores())


def from_ring(
    records: Sequence[Record], layout: Layout, start: Start | None, prefiltered: bool
) -> Calibration:
    if not start:
        raise InputError(
            f"{records[0].name} has {records[0].places[:-1]}. If that is a line, give each "
            "channel's distance as `offsets` in a --layout file. If it is a ring round the pile "
            "hammer, give a --start scenario or borehole table for the blows to adjust"
        )
    scenario = start.scenario
    recorded = ring_traces(records, layout, scenario, prefiltered)
    fit = fit_ring(recorded, scenario, _draft_solve)
    profile = fit.estimate.profile
    interval = scenario.sensors.interval

    sensors = scenario.sensors.model_dump(mode="json", exclude={"positions"})
    sensors["radius"] = round(float(np.median(recorded.distances)), 1)
    if "duration" not in scenario.sensors.model_fields_set:
        sensors["duration"] = duration_for(profile, sensors, scenario)
    spectrum = np.abs(np.fft.rfft(recorded.traces, 8192)).mean(axis=0)
    heard = np.fft.rfftfreq(8192, interval)[spectrum > _HEARD * spectrum.max()]
    shown = Overlay(
        interval,
        recorded.distances,
        recorded.components,
        fit.recorded,
        fit.simulated,
        force=np.empty(0),
    )
    title = f"the median of {len(records)} blows" if records[1:] else records[0].name
    notes = []
    if np.isinf(water_table(profile)):
        notes.append(f"{start.name} has no saturated layer, so no water table was looked for.")
    return Calibration(
        fit.estimate,
        profile,
        [material for _, material in scenario.soil.strata],
        (max(float(heard[0]), 5), float(heard[-1])),
        sensors,
        {title: shown},
        recorded_table(title, shown, scenario.sensors.lowpass),
        notes,
    )
