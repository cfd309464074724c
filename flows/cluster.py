"""Dask clusters, and running jobs on them."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from distributed import Client, Future, KilledWorker, LocalCluster, as_completed

from karstwave.errors import CampaignError
from karstwave.pipelines.jobs import Failure, Job, attempt

_LOOPBACK = "127.0.0.1"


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
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,  # checked beforehand; Dask would only pause or kill a solve
            host=_LOOPBACK,
            dashboard_address=None,
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={
                "dashboard": False,
                "dashboard_address": f"{_LOOPBACK}:0",
                "allowed_failures": 0,
            },
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run_on_dask(
    client: Client, jobs: Sequence[Job], on_start: Callable[[int], None]
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index with its result or Failure, as they finish.

    Only a few more jobs than there are workers are handed out at a time. So memory stays flat, and
    a crash loses little. Jobs whose worker dies get one more try, alone, to find the guilty one.
    """
    suspects = []
    waiting, running, finished = (
        deque(range(len(jobs))),
        dict[Future, int](),
        as_completed(loop=client.loop),
    )

    def submit(index: int) -> Future:
        return client.submit(attempt, jobs[index].function, *jobs[index].arguments(), pure=False)

    while waiting or running:
        slots = sum(client.nthreads().values())
        while waiting and len(running) < 2 * max(slots, 1):
            index = waiting.popleft()
            on_start(index)
            future = submit(index)
            running[future] = index
            finished.add(future)
        future = next(finished)
        index = running.pop(future)
        try:
            result = future.result()
        except KilledWorker:
            suspects.append(index)
        else:
            yield index, result
    for index in suspects:
        try:
            result = submit(index).result()
        except KilledWorker:
            result = Failure("its worker died twice, perhaps for lack of memory")
        yield index, result
