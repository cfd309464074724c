"""Shows in Prefect what runs on Dask.

Workers run plain functions, and each job has a Prefect task in the driver that waits for it. So
workers need no access to Prefect's API, and a worker's death still shows as a failed task.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from distributed import Client
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import wait

from karstwave.errors import CampaignError
from karstwave.flows.cluster import run_on_dask
from karstwave.pipelines.jobs import Failure, Job


@task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def watch(name: str, outcome: Future[None]) -> None:
    outcome.result()


def run_watched(client: Client, stage: str, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    """With `client` bound, a Runner for use inside a flow."""
    watcher, outcomes, tasks = watch.with_options(name=stage), dict[int, Future[None]](), []

    def on_start(index: int) -> None:
        outcomes[index] = Future()
        tasks.append(watcher.submit(f"{stage} {jobs[index].name}", outcomes[index]))

    try:
        for index, result in run_on_dask(client, jobs, on_start):
            yield index, result
            if isinstance(result, Failure):
                outcomes.pop(index).set_exception(CampaignError(result.reason))
            else:
                outcomes.pop(index).set_result(None)
    finally:
        for outcome in outcomes.values():
            outcome.set_exception(CampaignError("the run was interrupted"))
    wait(tasks)
