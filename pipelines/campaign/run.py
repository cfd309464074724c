"""The main job: mesh, solve, learn and report, doing only what is missing."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from karstwave.errors import CampaignError
from karstwave.meshing.mesh import Mesh
from karstwave.meshing.mesher import build_mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.pipelines.campaign.analysis import derive_results
from karstwave.pipelines.campaign.claim import claim
from karstwave.pipelines.campaign.summary import summarise
from karstwave.pipelines.campaign.survey import Entry, Survey
from karstwave.pipelines.jobs import Failure, Job, Runner, log, run_here, with_progress
from karstwave.pipelines.outcome import Outcome
from karstwave.scenario.case import Case
from karstwave.scenario.settings import Scenario
from karstwave.solver.simulate import simulate
from karstwave.store.files import discard, remove, write_atomically
from karstwave.store.records import read_mesh, write_mesh, write_solve

_MOST_NAMED = 20


def run_campaign(scenario: Scenario, out: Path | str, runner: Runner = run_here) -> Outcome:
    """Bring the run folder `out` up to date with `scenario`.

    Only this process writes, so `runner` may send jobs to machines that cannot see the folder.
    Raises CampaignError, after solving all that can be solved, if any case fails.
    """
    with claim(scenario, out) as work:
        complete(work, runner)
        return summarise(work)


def complete(work: Survey, runner: Runner) -> None:
    """Do all that is left, in a folder that has been claimed."""
    solve_missing(work, runner)
    if not work.results_current:
        results = derive_results(work.folder, work.scenario, work.training, runner)
        work.folder.write_manifest(dataclasses.replace(work.manifest, results=results))


def solve_missing(work: Survey, runner: Runner) -> None:
    """Store every mesh and solve that is not there yet. Raises CampaignError if any fails."""
    folder, failed = work.folder, dict[str, str]()
    if not work.results_current:
        folder.write_manifest(work.manifest)
        folder.clear_derived()
    for entry in work.to_solve:
        discard(folder.solve_path(entry.solve))
        remove(folder.failure_path(entry.solve))

    def fail(entry: Entry, reason: str) -> None:
        log.warning("%s failed: %s", entry.name, reason)
        write_atomically(folder.failure_path(entry.solve), reason.encode())
        failed[entry.name] = reason

    def stage(
        name: str,
        entries: list[Entry],
        function: Callable[..., Any],
        arguments: Callable[[Entry], tuple[Any, ...]],
        store: Callable[[Entry, Any], None],
    ) -> None:
        jobs = [Job(entry.name, function, partial(arguments, entry)) for entry in entries]
        for index, result in with_progress(runner, name, jobs):
            if isinstance(result, Failure):
                fail(entries[index], result.reason)
            else:
                store(entries[index], result)

    def to_mesh(entry: Entry) -> tuple[MeshPlan]:
        return (MeshPlan.for_case(entry.case),)

    def to_solve(entry: Entry) -> tuple[Case, Mesh]:
        return entry.case, read_mesh(folder, entry.mesh)

    stage("mesh", work.to_mesh, build_mesh, to_mesh, lambda _, mesh: write_mesh(folder, mesh))
    unmeshed = {entry.mesh: failed[entry.name] for entry in work.to_mesh if entry.name in failed}
    for entry in work.to_solve:
        if entry.mesh in unmeshed and entry.name not in failed:  # it shares another's mesh
            fail(entry, unmeshed[entry.mesh])
    meshed = [entry for entry in work.to_solve if entry.name not in failed]
    stage(
        "solve", meshed, simulate, to_solve, lambda one, ring: write_solve(folder, one.case, ring)
    )
    if failed:
        raise CampaignError(_failures_in_words(work, failed))


def _failures_in_words(work: Survey, failed: dict[str, str]) -> str:
    lines = [f"{name}: {reason}" for name, reason in failed.items()]
    if lines[_MOST_NAMED:]:
        lines[_MOST_NAMED:] = [f"and more, in {work.folder.failure_path('').parent}"]
    return (
        f"{len(failed)} of {len(work.entries)} cases failed, so nothing was trained. "
        "The rest are stored, and the next run tries only these:\n  " + "\n  ".join(lines)
    )
