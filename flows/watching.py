"""Shows in Prefect what runs on Dask.

Workers run plain functions, and each job has a Prefect task in the driver that waits for it. So
workers need no access to Prefect's API, and a worker's death still shows as a failed task.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import wait

from karstwave.errors import CampaignError
from karstwave.flows.cluster import Workers
from karstwave.flows.dispatch import run_on_dask
from karstwave.pipelines.jobs import Failure, Job

# A task costs the driver and the server about 50 ms, and the UI cannot show thousands.
MOST_SINGLE_TASKS, BATCHES = 200, 50
_MOST_NAMED = 20


@task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def watch(name: str, outcome: Future[None]) -> None:
    outcome.result()


@dataclass
class _Batch:
    """Neighbouring jobs that show as one task."""

    left: int
    outcome: Future[None] = field(default_factory=Future)
    failures: list[str] = field(default_factory=list)

    def record(self, job: Job, result: Any) -> None:
        self.left -= 1
        if isinstance(result, Failure):
            self.failures.append(f"{job.name}: {result.reason}")
        if not self.left and self.failures:
            self.outcome.set_exception(CampaignError("\n".join(self.failures[:_MOST_NAMED])))
        elif not self.left:
            self.outcome.set_result(None)


def run_watched(workers: Workers, stage: str, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    """With `workers` bound, a Runner for use inside a flow."""
    size = 1 if len(jobs) <= MOST_SINGLE_TASKS else math.ceil(len(jobs) / BATCHES)
    watcher, batches, tasks = watch.with_options(name=stage), list[_Batch](), []

    def on_start(index: int) -> None:
        if index % size == 0:  # jobs start in order
            end = min(index + size, len(jobs))
            name = jobs[index].name if size == 1 else f"{index + 1} to {end} of {len(jobs)}"
            batches.append(_Batch(end - index))
            tasks.append(watcher.submit(f"{stage} {name}", batches[-1].outcome))

    try:
        for index, result in run_on_dask(workers, jobs, on_start):
            yield index, result
            batches[index // size].record(jobs[index], result)
    finally:
        for batch in batches:
            if not batch.outcome.done():
                batch.outcome.set_exception(CampaignError("the run stopped first"))
    wait(tasks)
