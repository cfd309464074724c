"""A campaign does only what is missing. These run the pipeline alone, with no Prefect or Dask."""

import json
import shutil
import tomllib

import numpy as np
import pytest
import xarray as xr

from karstwave.errors import CampaignError, ScenarioError
from karstwave.pipelines.campaign import run_campaign
from karstwave.pipelines.jobs import Failure, run_here
from karstwave.pipelines.survey import survey
from karstwave.scenario.files import parse_scenario
from karstwave.store.folder import RunFolder

from helpers import TINY_CAMPAIGN, changed, snapshot


def tiny(**changes):
    return parse_scenario(changed(tomllib.loads(TINY_CAMPAIGN), **changes))


def jobs_run(scenario, out, failing=()):
    """The names of the jobs that a run does, by stage. Those in `failing` fail instead."""
    names = {}

    def runner(stage, jobs):
        names[stage] = [job.name for job in jobs]
        for index, result in run_here(stage, jobs):
            yield index, Failure("no luck") if (stage, jobs[index].name) in failing else result

    run_campaign(scenario, out, runner)
    return names


def rings(folder):
    return xr.open_zarr(folder / "rings.zarr").acceleration.values


def test_a_finished_run_does_nothing(run_copy):
    written = (run_copy / "report.html").stat().st_mtime_ns
    assert jobs_run(tiny(), run_copy) == {}
    assert (run_copy / "report.html").stat().st_mtime_ns == written


def test_added_cases_are_the_only_ones_solved(run_copy, finished_run):
    jobs = jobs_run(
        tiny(campaign={"extra": [{"offset": 1, "cover": 2.5, "diameter": 3}]}), run_copy
    )
    assert jobs["mesh"] == jobs["solve"] == ["L1-H2.5-D3"]
    assert np.array_equal(rings(run_copy)[:4], rings(finished_run))
    assert len(rings(run_copy)) == 5


def test_a_model_setting_solves_nothing(run_copy):
    assert jobs_run(tiny(models={"sensor_counts": [3], "neighbours": 2}), run_copy).keys() == {
        "train"
    }
    paper = json.loads((run_copy / "metrics.json").read_text())["paper"]
    assert {row["sensors"] for row in paper["trials"]} == {3}
    assert paper["knn_6_sensors_within_2m"] is None
    assert {path.name for path in run_copy.glob("models/knn*")} == {"knn-3-sensors.skops"}


@pytest.mark.parametrize(
    "change",
    [{"soil": {"density": 2000}}, {"mesh": {"accuracy": "standard"}}, {"sensors": {"count": 24}}],
)
def test_other_physics_reuses_nothing(finished_run, change):
    work = survey(tiny(**change), finished_run)
    assert (len(work.to_solve), work.superseded) == (5, 5)
    assert "Keeping 5 stored solves" in work.describe()


def test_old_solves_outlive_a_change_of_physics_and_come_back(run_copy, finished_run):
    before = snapshot(run_copy / "solves")
    jobs = jobs_run(tiny(soil={"cohesion": 40e3}, campaign={"offsets": [2]}), run_copy)
    assert "mesh" not in jobs  # strength has no bearing on the mesh
    assert len(jobs["solve"]) == 3
    assert not np.allclose(rings(run_copy), rings(finished_run)[2:], atol=0.01)
    assert jobs_run(tiny(), run_copy).keys() == {"train"}
    assert before.items() < snapshot(run_copy / "solves").items()
    assert np.array_equal(rings(run_copy), rings(finished_run))


def test_failed_cases_are_named_stop_no_others_and_block_training(run_copy):
    scenario, folder = (
        tiny(campaign={"covers": [2, 3, 4], "offsets": [0, 2, 3]}),
        RunFolder(run_copy),
    )
    with pytest.raises(
        CampaignError, match=r"(?s)2 of 10 cases.*L0-H4-D3: no luck.*L2-H4-D3: no luck"
    ):
        jobs_run(scenario, run_copy, failing={("mesh", "L0-H4-D3"), ("solve", "L2-H4-D3")})
    assert folder.status() == {"cases": 10, "done": 8, "failed": 2}
    assert not any(
        (run_copy / name).exists() for name in ("rings.zarr", "metrics.json", "report.html")
    )
    jobs = jobs_run(scenario, run_copy)
    assert (jobs["mesh"], jobs["solve"]) == (["L0-H4-D3"], ["L0-H4-D3", "L2-H4-D3"])
    assert folder.status() == {"cases": 10, "done": 10, "failed": 0}


def test_damage_is_redone_and_nothing_else(run_copy, finished_run):
    folder = RunFolder(run_copy)
    cases = folder.manifest().cases
    (folder.solve_path(cases[1]["solve"]) / "acceleration/c/0/0/0").write_bytes(b"")
    shutil.rmtree(folder.mesh_path(cases[2]["mesh"]))
    (run_copy / "run.json").write_text("{")
    jobs = jobs_run(tiny(), run_copy)
    assert (jobs["solve"], jobs["mesh"]) == ([cases[1]["name"]], [cases[2]["name"]])
    assert folder.verify() == []
    assert np.array_equal(rings(run_copy), rings(finished_run))


def test_a_campaign_too_large_writes_nothing(tmp_path):
    with pytest.raises(ScenarioError, match="too large"):
        run_campaign(
            tiny(soil={"youngs_modulus": 1e5, "damping_ratio": 0}, sensors={"radius": 100}),
            tmp_path / "run",
        )
    assert not (tmp_path / "run").exists()
