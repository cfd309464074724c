"""What a run folder already holds of a campaign, and what is left to do. Nothing here writes."""

import math
from dataclasses import dataclass
from pathlib import Path

from karstwave import __version__
from karstwave.errors import ScenarioError, StoreError
from karstwave.meshing.plan import MeshPlan
from karstwave.pipelines.capacity import memory_bytes, solve_bytes
from karstwave.scenario.case import Case, digest
from karstwave.scenario.settings import Scenario
from karstwave.store.folder import Manifest, RunFolder
from karstwave.store.seal import damage_in

_RING_COPIES = 4  # held at once while rings.zarr is made


@dataclass(frozen=True)
class Survey:
    cases: list[Case]  # the intact one first
    manifest: Manifest  # as it will be before results are derived
    to_mesh: list[Case]
    to_solve: dict[Case, str]  # with the reason
    results_current: bool
    superseded: int  # stored solves that this campaign does not use
    bytes_per_solve: float

    @property
    def finished(self) -> bool:
        return self.results_current and not self.to_mesh and not self.to_solve

    def describe(self) -> str:
        reused = len(self.cases) - len(self.to_solve)
        lines = [
            f"{len(self.cases)} cases ({len(self.cases) - 1} cavities and intact ground): "
            f"reusing {reused} solves, {len(self.to_solve)} to solve, {len(self.to_mesh)} to mesh."
        ]
        if damaged := [case.name for case, reason in self.to_solve.items() if reason == "damaged"]:
            lines.append(f"Damaged, and to be solved again: {', '.join(damaged)}.")
        if self.superseded:
            lines.append(
                f"Keeping {self.superseded} stored solves that this scenario does not use."
            )
        if self.finished:
            lines.append("Models and report are up to date; nothing to do.")
        return "\n".join(lines)


def _reason(folder: RunFolder, identity: str) -> str | None:
    if folder.solve_path(identity).exists():
        return "damaged" if damage_in(folder.solve_path(identity)) else None
    return "failed before" if folder.failure_path(identity).exists() else "not solved yet"


def _check_rings_fit(scenario: Scenario, count: int) -> None:
    needed = _RING_COPIES * count * scenario.sensors.count * 3 * scenario.sensors.samples * 4
    if needed > memory_bytes():
        raise ScenarioError(
            f"{count} rings need {needed / 1e9:.1f} GB of memory, and there are "
            f"{memory_bytes() / 1e9:.1f} GB; raise sensors.interval, "
            "or lower sensors.count or sensors.duration"
        )


def survey(scenario: Scenario, out: Path | str, *, solving_here: bool = True) -> Survey:
    """Check the campaign, and every stored byte that it would reuse. Raises KarstwaveError."""
    folder, cases = RunFolder(out), scenario.campaign_cases()
    folder.check_usable()
    _check_rings_fit(scenario, len(cases))
    entries = [
        {"name": case.name, "solve": case.identity, "mesh": MeshPlan.for_case(case).identity}
        for case in cases
    ]
    results = digest(
        [[entry["solve"] for entry in entries], scenario.models.model_dump(), __version__]
    )
    reasons = {
        case: _reason(folder, entry["solve"]) for case, entry in zip(cases, entries, strict=True)
    }
    to_solve = {case: reason for case, reason in reasons.items() if reason}
    to_mesh = [
        case
        for case, entry in zip(cases, entries, strict=True)
        if damage_in(folder.mesh_path(entry["mesh"]))
    ]
    try:
        last = folder.manifest()
        current = (
            last.results_identity == results
            and bool(last.results)
            and not folder.damaged_results(last)
        )
    except StoreError:
        current = False
    return Survey(
        cases,
        Manifest(scenario.model_dump(mode="json"), entries, results),
        to_mesh,
        to_solve,
        current,
        len(folder.stored_solves() - {entry["solve"] for entry in entries}),
        max(
            (
                solve_bytes(case, None if solving_here else math.inf)
                for case in _largest([*to_mesh, *to_solve])
            ),
            default=0,
        ),
    )


def _largest(cases: list[Case]) -> list[Case]:
    """The few cases, if any, that are likeliest to have the largest mesh."""
    measures = (
        lambda cavity: cavity.offset + cavity.diameter,
        lambda cavity: cavity.cover + cavity.diameter,
        lambda cavity: cavity.diameter / cavity.cover,
    )
    return [
        max(cases, key=lambda case: sum(map(measure, case.cavity))) for measure in measures if cases
    ]
