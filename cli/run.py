"""What `karstwave run` does."""

import json
from pathlib import Path
from typing import Any

from karstwave.cli.terminal import say, showing_progress
from karstwave.flows.launch import launch_campaign
from karstwave.pipelines.capacity import choose_workers
from karstwave.pipelines.survey import Survey, survey
from karstwave.scenario.files import load_scenario, parse_scenario
from karstwave.scenario.settings import Scenario
from karstwave.store.folder import METRICS, REPORT, RunFolder


def choose_scenario(file: Path | None, preset: str | None, folder: RunFolder) -> Scenario:
    """The scenario asked for; else the one that the folder was last run with; else the default."""
    if file or preset or not folder.is_run():
        return load_scenario(file, preset)
    say(f"Resuming the scenario stored in {folder.path}.")
    return parse_scenario(folder.manifest().scenario)


def announce(scenario: Scenario, work: Survey) -> None:
    say(work.describe())
    if left_out := scenario.campaign.combinations - len(scenario.campaign.on_grid()):
        say(f'campaign.grid = "paper" leaves out {left_out} deep cavities; "full" keeps them.')
    if scenario.cavity:
        say("[[cavity]] is for `solve`, and is not part of the campaign; see campaign.extra.")


def run(
    file: Path | None,
    out: Path,
    preset: str | None,
    workers: int | None,
    scheduler: str | None,
    dry_run: bool,
) -> tuple[dict[str, Any], str]:
    """The outcome, as JSON values and in words."""
    folder = RunFolder(out)
    scenario = choose_scenario(file, preset, folder)
    work = survey(scenario, out, solving_here=not scheduler)
    choose_workers(workers, 0 if scheduler else work.bytes_per_solve)
    announce(scenario, work)
    counts = {"reused": len(work.cases) - len(work.to_solve)}
    if dry_run:
        reasons = {case.name: reason for case, reason in work.to_solve.items()}
        lines = [f"{name}: {reason}" for name, reason in reasons.items()]
        lines.append(
            f"A solve needs up to about {work.bytes_per_solve / 1e9:.1f} GB. Nothing was written."
        )
        return {
            "cases": len(work.cases),
            **counts,
            "to_solve": reasons,
            "bytes_per_solve": work.bytes_per_solve,
        }, "\n".join(lines)
    if not work.finished:
        folder.check_free()
        say("Starting Prefect and Dask.")
        with showing_progress():
            launch_campaign(scenario, out, workers, scheduler)

    paper = json.loads((out / METRICS).read_text())["paper"]
    lines = [f"Report: {out / REPORT}"]
    if paper["knn_6_sensors_within_2m"] is not None:
        lines.append(
            f"KNN, six sensors, within 2 m: {paper['knn_6_sensors_within_2m']:.1%} by the paper's "
            f"random split, {paper['knn_6_sensors_within_2m_held_out']:.1%} on unseen solves."
        )
    return folder.status() | counts | {
        "solved": len(work.to_solve),
        "report": str(out / REPORT),
    }, "\n".join(lines)
