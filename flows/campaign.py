"""The campaign as a Prefect flow."""

from functools import partial

from prefect import flow

from karstwave.flows.cluster import dask_client
from karstwave.flows.watching import run_watched
from karstwave.pipelines.campaign import run_campaign
from karstwave.pipelines.capacity import choose_workers
from karstwave.pipelines.survey import survey
from karstwave.scenario.settings import Scenario
from karstwave.store.folder import RunFolder

_DEFAULT = Scenario()


@flow(name="cavity-campaign", flow_run_name="{out}", persist_result=False)
def campaign(
    out: str,
    scenario: Scenario = _DEFAULT,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, int]:
    """Mesh, solve, train and report into the folder `out`, doing only what is missing.

    Args:
        out: The run folder.
        scenario: The ground, the hammer, the sensors, the cavities and the models.
        workers: Processes to start here; by default one per core, as memory allows.
        scheduler: The address of a running Dask scheduler, to use instead.
    """
    work = survey(scenario, out, solving_here=not scheduler)
    if not work.finished:
        with dask_client(choose_workers(workers, work.bytes_per_solve), scheduler) as client:
            run_campaign(scenario, out, partial(run_watched, client), solving_here=not scheduler)
    return RunFolder(out).status()
