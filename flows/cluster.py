"""Dask clusters, and running jobs on them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import dask.config
from distributed import Client, Future, KilledWorker, LocalCluster, wait

from karstwave.errors import CampaignError
from karstwave.pipelines.jobs import Failure, Job, attempt_with_solver
from karstwave.scenario.case import SOLVER_VERSION

NO_WORKER_TIMEOUT = 600  # s
_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "distributed.scheduler.allowed-failures": 0,  # run_on_dask does the retrying
    # Dask's watchfulness takes time from solves, and its eager trimming of memory slows NumPy.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def dask_client(workers: int, scheduler: str | None = None) -> Iterator[Client]:
    """A client of `scheduler`, or else of a new cluster that listens only on loopback."""
    if scheduler:
        try:
            client = Client(scheduler, timeout=30, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CampaignError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        with client:
            yield client
        return
    with (
        dask.config.set(_SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,  # checked beforehand; Dask would only pause or kill a solve
            host=_LOOPBACK,
            dashboard_address=None,
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            # Ctrl-C reaches every process in the terminal; it is for the driver to act on.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _first_finished(client: Client, futures: Iterable[Future]) -> Future:
    """Wait for one of `futures`, for as long as the cluster has workers."""
    last_seen = time.monotonic()
    while time.monotonic() - last_seen < NO_WORKER_TIMEOUT:
        with client.as_current(), suppress(TimeoutError):
            return wait(list(futures), timeout=2, return_when="FIRST_COMPLETED").done.pop()
        if client.nthreads():
            last_seen = time.monotonic()
    raise CampaignError(f"the Dask cluster has had no worker for {NO_WORKER_TIMEOUT} s")


def run_on_dask(
    client: Client, jobs: Sequence[Job], on_start: Callable[[int], None]
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index with its result or Failure, as they finish.

    Only a few more jobs than there are workers are handed out at a time. So memory stays flat, and
    a crash loses little. Jobs whose worker dies get one more try, alone, to find the guilty one.
    """

    def submit(index: int) -> Future:
        call = SOLVER_VERSION, jobs[index].function, *jobs[index].arguments()
        return client.submit(attempt_with_solver, *call, pure=False)

    waiting, running, suspects = deque(range(len(jobs))), dict[Future, int](), []
    while waiting or running:
        room = 2 * max(sum(client.nthreads().values()), 1)
        while waiting and len(running) < room:
            on_start(index := waiting.popleft())
            running[submit(index)] = index
        future = _first_finished(client, running)
        index = running.pop(future)
        try:
            result = future.result()
        except KilledWorker:
            suspects.append(index)
        else:
            yield index, result
    for index in suspects:
        try:
            result = _first_finished(client, [submit(index)]).result()
        except KilledWorker:
            result = Failure("its worker died twice, perhaps for lack of memory")
        yield index, result
