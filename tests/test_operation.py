"""Slow tests on real processes: listeners, two runs at once, an outside cluster and a browser."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import COMMAND, answer, karstwave
from processes import addresses_of, free_port, running, same_rings, started_with, wait_until

pytestmark = pytest.mark.slow


def test_two_runs_share_one_server_and_everything_stays_on_loopback(
    tiny_scenario, finished_run, tmp_path
):
    home, (one, other) = os.environ["KARSTWAVE_HOME"], (tmp_path / "one", tmp_path / "other")
    command = [*COMMAND, "run", tiny_scenario, "--workers=1", "--out"]
    with running([*command, one]) as first, running([*command, other]) as second:
        wait_until(lambda: all(any(out.glob("meshes/*.zarr")) for out in (one, other)))
        assert len(started_with(home, "flows.server_process")) == 1
        assert addresses_of(started_with(home)) == {"127.0.0.1"}
        assert (first.wait(600), second.wait(600)) == (0, 0)
    assert same_rings(one, finished_run) and same_rings(other, finished_run)


def test_outside_workers_need_neither_the_files_nor_prefect(tiny_scenario, finished_run, tmp_path):
    address, dask = f"127.0.0.1:{free_port()}", [sys.executable, "-m", "dask"]
    quiet = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    options = {"stderr": subprocess.DEVNULL, "cwd": "/"}
    (tmp_path / "prefect.py").write_text("raise ImportError('workers must not need Prefect')")
    bare = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = "run", tiny_scenario, "--out", tmp_path / "run", "--scheduler", address
    with running([*dask, "scheduler", "--host", address, *quiet], env=bare, **options):
        assert "no worker for 2 s" in karstwave(*run, "--worker-timeout=2").stderr
        with running(
            [*dask, "worker", address, "--nthreads=2", "--host=127.0.0.1", *quiet],
            env=bare,
            **options,
        ):
            assert answer(*run)["solved"] == 5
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
