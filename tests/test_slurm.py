"""Campaigns on a real SLURM. Run these with `scripts/test --slurm`, which starts one."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from karstwave.errors import CampaignError
from karstwave.flows import batch
from karstwave.flows.cluster import open_workers
from karstwave.flows.dispatch import run_on_dask
from karstwave.pipelines.jobs import Job
from karstwave.scenario.compute import Compute

from helpers import COMMAND, ROOT
from processes import addresses_of, running, same_rings, started_with, wait_until

pytestmark = pytest.mark.slurm


def queued(name="karstwave"):
    command = ["squeue", "--noheader", "--format=%A", f"--name={name}"]
    return subprocess.check_output(command, text=True).split()


@pytest.fixture
def cluster_file(tmp_path, monkeypatch):
    """Makes the example's settings, on loopback and with some changes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "_LOOK_EVERY", 1)

    def write(**changes):
        changes = {"interface": "lo", "jobs": 1, "cores": 1} | changes
        example = (ROOT / "examples/slurm.toml").read_text().splitlines()
        lines = [line for line in example if line.partition(" ")[0] not in changes]
        lines += [f"{key} = {value!r}" for key, value in changes.items()]
        (tmp_path / "cluster.toml").write_text("\n".join(lines))
        return str(tmp_path / "cluster.toml")

    yield write
    wait_until(lambda: not queued(), timeout=120)
    assert not list(tmp_path.glob("karstwave-cluster/keys-*/*")) or (tmp_path / "killed").exists()


def test_the_sbatch_example_survives_a_cancelled_worker_job(
    cluster_file, tiny_scenario, finished_run, tmp_path
):
    out, path = tmp_path / "run", f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["sbatch", "--wait", ROOT / "examples/campaign.sbatch", tiny_scenario]
    command += ["--out", out, "--cluster", cluster_file(cores=2)]
    with running(command, env=os.environ | {"PATH": path}) as driver:
        wait_until(lambda: any(out.glob("meshes/*.zarr")) or driver.poll() is not None)
        subprocess.run(["scancel", *queued()], check=True)
        assert driver.wait(600) == 0, next(tmp_path.glob("slurm-*.out")).read_text()
    assert "Replaced 1 batch job." in next(tmp_path.glob("slurm-*.out")).read_text()
    assert same_rings(out, finished_run)


def test_a_job_that_runs_out_of_time_is_replaced(cluster_file):
    def nap():
        time.sleep(2)
        return os.environ["SLURM_JOB_ID"]

    seen = set()
    with open_workers(Compute(cluster=cluster_file(walltime="00:01:00")), 0) as workers:
        assert workers.client.scheduler.address.startswith("tls://")
        for _, job in run_on_dask(workers, [Job("nap", nap, tuple)] * 100):
            seen.add(job)
            if len(seen) == 2:
                break
    assert len(seen) == 2 and all(job.isdigit() for job in seen)
    logs = "".join(path.read_text() for path in Path("karstwave-cluster").glob("*.err"))
    assert "DUE TO TIME LIMIT" in logs


@pytest.mark.parametrize(
    "changes, timeout, words",
    [
        ({"directives": ["--hold"]}, 3, "no worker for 3 s"),
        ({"python": "/bin/false"}, 200, "ended with no worker connected; see their logs"),
        ({"queue": "absent"}, 200, "refused a job: .*nvalid partition"),
    ],
)
def test_jobs_that_give_no_worker_end_in_a_clear_error(cluster_file, changes, timeout, words):
    compute = Compute(cluster=cluster_file(**changes), worker_timeout=timeout)
    with pytest.raises(CampaignError, match=words), open_workers(compute, 0) as workers:
        list(run_on_dask(workers, [Job("job", abs, lambda: (1,))]))


def test_jobs_listen_where_told_and_end_with_a_killed_driver(cluster_file, tiny_scenario, tmp_path):
    out, home = tmp_path / "run", os.environ["KARSTWAVE_HOME"]
    with running(
        [*COMMAND, "run", tiny_scenario, "--out", out, "--cluster", cluster_file()]
    ) as driver:
        wait_until(lambda: any(out.glob("meshes/*.zarr")))
        assert started_with(home, "distributed.cli.dask_worker")
        assert addresses_of(started_with(home)) == {"127.0.0.1"}
        driver.send_signal(signal.SIGKILL)
        (tmp_path / "killed").touch()
    wait_until(lambda: not queued(), timeout=120)
