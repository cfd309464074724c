"""Starting, finding and waiting for the processes of tests."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import psutil
import xarray as xr


def wait_until(condition, timeout=400, pause=0.3):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout} s"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, **options):
    """A process in a group of its own, as a terminal starts it. It is stopped on the way out."""
    # A shell's background jobs ignore Ctrl-C, and would hand that on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([*map(str, command)], text=True, process_group=0, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def started_with(home, containing=""):
    """The living processes that were given this KARSTWAVE_HOME, whoever their parent is now."""
    return [
        process
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("KARSTWAVE_HOME") == str(home)
        and containing in " ".join(process.info["cmdline"] or [])
    ]


def addresses_of(processes):
    """Every IP address that these processes listen on or talk to."""
    sockets = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
    return {address.ip for one in sockets for address in (one.laddr, one.raddr) if address}


def same_rings(one, other):
    return np.array_equal(*(xr.open_zarr(run / "rings.zarr").acceleration for run in (one, other)))


class Api:
    """Prefect's REST API, as its UI uses it."""

    def __init__(self, url, login):
        self.http = httpx.Client(
            base_url=url, auth=tuple(login.split(":", 1)), timeout=60, trust_env=False
        )

    def __call__(self, method, path, body=None):
        def answered():  # SQLite's server asks for another try while it is busy
            response = self.http.request(method, path, json=body)
            return response.status_code != 503 and response

        response = wait_until(answered, timeout=120)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def find(self, kind, **filters):
        return self("POST", f"/{kind}/filter", filters)

    def deployment(self, name):
        return self("GET", f"/deployments/name/karstwave-{name}/{name}")

    def trigger(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self("POST", path, {"parameters": parameters})["id"]

    def of_run(self, kind, run):
        return self.find(kind, flow_runs={"id": {"any_": [run]}})

    def ending(self, run):
        """The state that a run ends in."""

        def ended():
            state = self("GET", f"/flow_runs/{run}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        return wait_until(ended, pause=1)
