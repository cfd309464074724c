"""What a run folder already holds of a campaign, and what is left to do. Nothing here writes."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from karstwave import __version__
from karstwave.errors import ScenarioError, StoreError
from karstwave.meshing.plan import MeshPlan
from karstwave.pipelines.capacity import memory_bytes, solve_bytes
from karstwave.pipelines.inputs import with_files_read
from karstwave.scenario.case import Case
from karstwave.scenario.locator_cases import locator_cases
from karstwave.scenario.section import digest
from karstwave.scenario.settings import Scenario
from karstwave.store.folder import Manifest, RunFolder
from karstwave.store.seal import damage_in

_RING_COPIES = 4  # held at once while rings.zarr is made
_MOST_NAMED = 20


class Entry(NamedTuple):
    """One solve of a campaign, with the identities under which it and its mesh are stored."""

    name: str
    case: Case
    solve: str
    mesh: str


@dataclass(frozen=True)
class Survey:
    folder: RunFolder
    scenario: Scenario  # with its files read
    training: list[Case]  # the intact one first
    entries: list[Entry]  # those, and the locator's
    manifest: Manifest  # as it will be before results are derived
    to_mesh: list[Entry]  # one for each mesh
    to_solve: list[Entry]
    reasons: dict[str, str]  # by the name of each solve to do
    results_current: bool
    superseded: int  # stored solves that this campaign does not use
    bytes_per_solve: float

    @property
    def finished(self) -> bool:
        return self.results_current and not self.to_mesh and not self.to_solve

    @property
    def reused(self) -> int:
        return len(self.entries) - len(self.to_solve)

    def describe(self) -> str:
        more = len(self.entries) - len(self.training) - bool(self.scenario.recorded)
        kinds = f", intact ground and {more} for the locator" if more else " and intact ground"
        kinds += "; and the field traces" * bool(self.scenario.recorded)
        lines = [
            f"{len(self.entries)} cases ({len(self.training) - 1} cavities{kinds}): reusing "
            f"{self.reused} solves, {len(self.to_solve)} to solve, {len(self.to_mesh)} to mesh."
        ]
        if damaged := [name for name, reason in self.reasons.items() if reason == "damaged"]:
            rest = ", and more" if damaged[_MOST_NAMED:] else ""
            lines.append(
                f"Damaged, and to be solved again: {', '.join(damaged[:_MOST_NAMED])}{rest}."
            )
        if self.superseded:
            lines.append(
                f"Keeping {self.superseded} stored solves that this scenario does not use; "
                "`karstwave prune` frees them."
            )
        if self.finished:
            lines.append("Models and report are up to date; nothing to do.")
        return "\n".join(lines)


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    tables = {
        name: [*old.get(name, {}), *new[name]] for name in Case.model_fields.keys() - {"cavity"}
    }
    for table, keys in (tables | {"campaign": ["shape", "companions", "vary", "seed"]}).items():
        for key in set(keys):
            was, now = old.get(table, {}).get(key), new[table].get(key)
            if was != now:
                short = all(isinstance(value, str | float | int) for value in (was, now))
                yield f"{table}.{key} has changed" + (f" from {was} to {now}" if short else "")


def _reasons(
    folder: RunFolder, entries: list[Entry], last: Manifest | None, new: Manifest
) -> dict[str, str]:
    """Why each case that has no sound record needs solving."""
    before = {case["name"]: case["solve"] for case in last.cases} if last else {}
    changes = "; ".join(sorted(_changes(last.scenario, new.scenario))) if last else ""

    def reason(entry: Entry) -> str | None:
        if folder.solve_path(entry.solve).exists():
            return "damaged" if damage_in(folder.solve_path(entry.solve)) else None
        if folder.failure_path(entry.solve).exists():
            return "failed before"
        if last and entry.name not in before:
            return "a new case"
        if last and before[entry.name] != entry.solve:
            return changes or "the solver's version has changed"
        return "missing" if last and last.results else "not solved yet"

    return {entry.name: why for entry in entries if (why := reason(entry))}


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
    folder, scenario = RunFolder(out), with_files_read(scenario)
    training = scenario.campaign_cases()
    folder.check_usable()
    _check_rings_fit(scenario, len(training))
    named = {case.name: case for case in training} | locator_cases(scenario)
    recorded = []
    if scenario.recorded:
        # It is the longest solve, so it goes first.
        named = {"recorded": scenario.recorded_case(scenario.recorded)} | named
        recorded.append(scenario.recorded.model_dump())
    entries = [
        Entry(name, case, case.identity, MeshPlan.for_case(case).identity)
        for name, case in named.items()
    ]
    solves = [entry.solve for entry in entries]
    manifest = Manifest(
        scenario.model_dump(mode="json"),
        [{"name": entry.name, "solve": entry.solve, "mesh": entry.mesh} for entry in entries],
        digest([solves, scenario.models.model_dump(), __version__, *recorded]),
    )
    last = None
    with suppress(StoreError):
        last = folder.manifest()
    reasons = _reasons(folder, entries, last, manifest)
    to_solve = [entry for entry in entries if entry.name in reasons]
    meshes = {entry.mesh: entry for entry in reversed(entries)}
    to_mesh = [one for one in reversed(meshes.values()) if damage_in(folder.mesh_path(one.mesh))]
    largest = _largest([entry.case for entry in (*to_mesh, *to_solve)])
    largest += [entry.case for entry in to_solve if entry.case.sensors.positions]
    return Survey(
        folder,
        scenario,
        training,
        entries,
        manifest,
        to_mesh,
        to_solve,
        reasons,
        results_current=last is not None
        and last.results_identity == manifest.results_identity
        and bool(last.results)
        and not folder.damaged_results(last),
        superseded=len(folder.stored_solves() - set(solves)),
        bytes_per_solve=max(
            (solve_bytes(case, None if solving_here else math.inf) for case in largest), default=0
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
