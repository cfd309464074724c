"""Running a flow from the command line, on a server that lasts as long as the flow does."""

import os
from pathlib import Path

from karstwave.flows.server import prefect_api, wait_for_api
from karstwave.scenario.settings import Scenario


def launch_campaign(
    scenario: Scenario, out: Path, workers: int | None, scheduler: str | None
) -> None:
    # The command reports errors itself, without the traceback that Prefect would print.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with prefect_api():
        # Prefect reads its settings on import, which also overlaps with the server's start.
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        from karstwave.flows.campaign import campaign

        wait_for_api()
        try:
            campaign(str(out.absolute()), scenario, workers, scheduler)
        finally:
            # Left alone, these would write at exit, when the server has gone.
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)
