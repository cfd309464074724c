"""Running jobs on Dask workers that may come, go and die."""

import queue
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError

from karstwave.errors import CampaignError
from karstwave.flows.cluster import Workers
from karstwave.pipelines.jobs import Failure, Job, attempt_with_solver, log
from karstwave.scenario.case import SOLVER_VERSION

_LOOK_EVERY = 2  # s
_SAY_WAITING_AFTER = 20  # s
_DEATHS_IN_COMPANY = 2
_GONE = "the Dask scheduler has gone, or has dropped our jobs; run again when it is back"
_SAME_EVERYWHERE = "install the same karstwave on the scheduler and every worker"


def refuse_other_solvers(client: Client) -> None:
    """Raises CampaignError if a worker lacks karstwave, or has another version of its solver."""

    def version() -> int:  # being local, this travels as code, so a worker needs nothing to run it
        from karstwave.scenario import case

        return case.SOLVER_VERSION

    for worker, found in client.run(version, on_error="return").items():
        if isinstance(found, int | ImportError) and found != SOLVER_VERSION:
            has = f"solver version {found}" if isinstance(found, int) else "no karstwave"
            raise CampaignError(
                f"the worker {worker} has {has}, and this run needs solver version "
                f"{SOLVER_VERSION}; {_SAME_EVERYWHERE}"
            )


class _Lookout:
    """Counts the workers' threads now and then, and gives up if there have been none for long."""

    def __init__(self, workers: Workers) -> None:
        self._workers, self._threads, self._warned = workers, 0, False
        self._last_seen = self._next_look = time.monotonic()

    def threads(self) -> int:
        if (now := time.monotonic()) < self._next_look:
            return self._threads
        self._next_look = now + _LOOK_EVERY
        self._threads = self._count()
        self._workers.tend(self._threads)
        if self._threads:
            self._last_seen, self._warned = now, False
        elif now - self._last_seen > self._workers.patience:
            raise CampaignError(
                f"the cluster has had no worker for {self._workers.patience:g} s; start some, "
                "or allow longer with --worker-timeout"
            )
        elif now - self._last_seen > _SAY_WAITING_AFTER and not self._warned:
            log.info("Waiting for a worker, for up to %g s.", self._workers.patience)
            self._warned = True
        return self._threads

    def _count(self) -> int:
        if self._workers.client.status != "running":
            raise CampaignError(_GONE)
        try:
            return sum(self._workers.client.nthreads().values())
        except OSError:
            return 0


def run_on_dask(
    workers: Workers, jobs: Sequence[Job], on_start: Callable[[int], None] = lambda index: None
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index with its result or Failure, as they finish.

    Only two jobs for each worker are handed out at a time. So memory stays flat, and a crash loses
    little. A job whose worker has died twice gets a last try alone, to show whether it is to blame.
    """
    executor, lookout = workers.client.get_executor(pure=False), _Lookout(workers)
    waiting, suspects, deaths = deque(range(len(jobs))), deque[int](), Counter[int]()
    running, finished = dict[Future[Any], int](), queue.SimpleQueue[Future[Any]]()

    def submit(index: int) -> None:
        if not deaths[index]:
            on_start(index)
        call = SOLVER_VERSION, jobs[index].function, *jobs[index].arguments()
        try:
            running[future := executor.submit(attempt_with_solver, *call)] = index
        except ClosedClientError:
            raise CampaignError(_GONE) from None
        future.add_done_callback(finished.put)

    while waiting or running or suspects:
        room = 2 * max(lookout.threads(), 1)
        while waiting and len(running) < room:
            submit(waiting.popleft())
        if not running:
            submit(suspects.popleft())
        try:
            future = finished.get(timeout=_LOOK_EVERY)
        except queue.Empty:
            continue
        index = running.pop(future)
        if future.cancelled():
            raise CampaignError(_GONE)
        if not (error := future.exception()):
            yield index, future.result()
        elif not isinstance(error, KilledWorker):
            raise CampaignError(f"a worker could not run a job: {error}; {_SAME_EVERYWHERE}")
        elif deaths[index] == _DEATHS_IN_COMPANY:
            yield index, Failure("its worker died three times, perhaps for lack of memory or time")
        else:
            deaths[index] += 1
            (suspects if deaths[index] == _DEATHS_IN_COMPANY else waiting).append(index)
