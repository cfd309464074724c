"""Slow tests on real processes: kills, an outside cluster, listeners and a browser."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
import xarray as xr

from karstwave.errors import CampaignError
from karstwave.flows import cluster
from karstwave.flows.cluster import dask_client, run_on_dask
from karstwave.pipelines.jobs import Failure, Job, run_here

from helpers import COMMAND, answer, snapshot

pytestmark = pytest.mark.slow


@contextmanager
def halfway(scenario, out):
    """A run with two solves stored, and the processes that it has started."""
    command = [*COMMAND, "run", scenario, "--out", out, "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as run:
        try:
            deadline = time.monotonic() + 300
            while len(list(out.glob("solves/*.zarr"))) < 2:
                assert run.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            yield run, psutil.Process(run.pid).children(recursive=True)
        finally:
            run.kill()


def still_alive(processes):
    alive = []
    for process in psutil.wait_procs(processes, timeout=30)[1]:
        with suppress(psutil.NoSuchProcess):
            alive += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return alive


def same_rings(one, other):
    return np.array_equal(*(xr.open_zarr(run / "rings.zarr").acceleration for run in (one, other)))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_run_leaves_no_process_and_resumes_to_the_same_rings(
    tiny_scenario, finished_run, tmp_path, how
):
    out = tmp_path / "run"
    with halfway(tiny_scenario, out) as (run, children):
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)  # as a terminal sends Ctrl-C
        assert run.wait(60) != 0
        assert still_alive(children) == []
        assert "Traceback" not in run.stderr.read()
    kept = snapshot(out / "solves")
    assert answer("run", tiny_scenario, "--out", out)["solved"] == 5 - len(kept) > 0
    assert kept.items() <= snapshot(out / "solves").items()
    assert same_rings(out, finished_run)


def test_everything_listens_on_loopback_and_a_killed_worker_costs_nothing(
    tiny_scenario, finished_run, tmp_path
):
    with halfway(tiny_scenario, tmp_path / "run") as (run, children):
        sockets = [
            one
            for process in [psutil.Process(run.pid), *children]
            for one in process.net_connections()
        ]
        assert sum(one.status == psutil.CONN_LISTEN for one in sockets) >= 3
        assert {address.ip for one in sockets for address in (one.laddr, one.raddr) if address} == {
            "127.0.0.1"
        }
        [worker] = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        worker.kill()
        assert run.wait(300) == 0
    assert same_rings(tmp_path / "run", finished_run)


def test_a_job_that_always_kills_its_worker_fails_alone():
    jobs = [Job(str(n), abs, lambda n=n: (-n,)) for n in range(4)]
    expected = dict(run_here("test", jobs))
    jobs[1] = Job("killer", signal.raise_signal, lambda: (signal.SIGKILL,))
    with dask_client(1) as client:
        results = dict(run_on_dask(client, jobs, lambda index: None))
    assert results == expected | {1: Failure("its worker died twice, perhaps for lack of memory")}


def test_a_cluster_with_no_worker_times_out(monkeypatch):
    monkeypatch.setattr(cluster, "NO_WORKER_TIMEOUT", 1)
    with dask_client(0) as client, pytest.raises(CampaignError, match="no worker"):
        list(run_on_dask(client, [Job("waits", abs, lambda: (1,))], lambda index: None))


def test_a_worker_with_another_solver_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "SOLVER_VERSION", -1)
    with dask_client(1) as client:
        [(_, result)] = run_on_dask(client, [Job("job", abs, lambda: (1,))], lambda index: None)
    assert "this run needs -1" in result.reason


def test_a_run_can_use_an_outside_scheduler(tiny_scenario, finished_run, tmp_path):
    with dask_client(2) as client:
        answer(
            "run", tiny_scenario, "--out", tmp_path / "run", "--scheduler", client.scheduler.address
        )
    assert same_rings(tmp_path / "run", finished_run)


def test_the_report_opens_in_a_browser_with_no_network(finished_run):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(offline=True, viewport={"width": 420, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((finished_run / "report.html").as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []
    assert widths == [1300] * 8
    assert overflow <= 0
