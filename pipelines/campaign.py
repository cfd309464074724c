"""The main job: mesh, solve, learn and report, doing only what is missing."""

import dataclasses
from functools import partial
from pathlib import Path

from karstwave.errors import CampaignError
from karstwave.meshing.mesh import Mesh
from karstwave.meshing.mesher import build_mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.pipelines.analysis import derive_results
from karstwave.pipelines.jobs import Failure, Job, Runner, log, run_here, with_progress
from karstwave.pipelines.survey import survey
from karstwave.scenario.case import Case
from karstwave.scenario.settings import Scenario
from karstwave.solver.simulate import simulate
from karstwave.store.files import remove, write_atomically
from karstwave.store.folder import RunFolder
from karstwave.store.records import read_mesh, write_mesh, write_solve

_MOST_NAMED = 20


def run_campaign(
    scenario: Scenario, out: Path | str, runner: Runner = run_here, *, solving_here: bool = True
) -> None:
    """Bring the run folder `out` up to date with `scenario`.

    Only this process writes, so `runner` may send jobs to machines that cannot see the folder.
    Raises CampaignError, after solving all that can be solved, if any case fails.
    """
    folder = RunFolder(out)
    if not folder.is_run():
        survey(scenario, out, solving_here=solving_here)  # refuse bad input before writing anything
    with folder.writing():
        work = survey(scenario, out, solving_here=solving_here)
        if not work.results_current:
            folder.write_manifest(work.manifest)
            folder.clear_derived()
        for case in work.to_solve:
            remove(folder.solve_path(case.identity))
            remove(folder.failure_path(case.identity))

        failed = _mesh_cases(folder, work.to_mesh, runner)
        failed |= _solve_cases(
            folder, [case for case in work.to_solve if case not in failed], runner
        )
        if failed:
            named = [f"\n  {case.name}: {reason}" for case, reason in failed.items()]
            more = (
                f"\n  and more, in {folder.failure_path('').parent}"
                if len(named) > _MOST_NAMED
                else ""
            )
            raise CampaignError(
                f"{len(failed)} of {len(work.cases)} cases failed, so nothing was trained. "
                "The rest are stored, and the next run tries only these:"
                f"{''.join(named[:_MOST_NAMED])}{more}"
            )
        if not work.results_current:
            results = derive_results(folder, scenario, work.cases, runner)
            folder.write_manifest(dataclasses.replace(work.manifest, results=results))


def _note_failure(folder: RunFolder, case: Case, failure: Failure) -> str:
    log.warning("%s failed: %s", case.name, failure.reason)
    write_atomically(folder.failure_path(case.identity), failure.reason.encode())
    return failure.reason


def _mesh_cases(folder: RunFolder, cases: list[Case], runner: Runner) -> dict[Case, str]:
    """Store each case's mesh. Returns the reasons for failures."""

    def arguments(case: Case) -> tuple[MeshPlan]:
        return (MeshPlan.for_case(case),)

    jobs, failed = [Job(case.name, build_mesh, partial(arguments, case)) for case in cases], {}
    for index, mesh in with_progress(runner, "mesh", jobs):
        if isinstance(mesh, Failure):
            failed[cases[index]] = _note_failure(folder, cases[index], mesh)
        else:
            write_mesh(folder, mesh)
    return failed


def _solve_cases(folder: RunFolder, cases: list[Case], runner: Runner) -> dict[Case, str]:
    """Store each case's solve. Returns the reasons for failures."""

    def arguments(case: Case) -> tuple[Case, Mesh]:
        return case, read_mesh(folder, MeshPlan.for_case(case).identity)

    jobs, failed = [Job(case.name, simulate, partial(arguments, case)) for case in cases], {}
    for index, solution in with_progress(runner, "solve", jobs):
        if isinstance(solution, Failure):
            failed[cases[index]] = _note_failure(folder, cases[index], solution)
        else:
            write_solve(folder, cases[index], solution)
    return failed
