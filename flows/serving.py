"""Every flow as a deployment, and the process that runs them when they are due."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments.runner import RunnerDeployment
from prefect.events.schemas.automations import AutomationCore
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from karstwave import __version__
from karstwave.flows.campaign import FINISHED, campaign
from karstwave.flows.downstream import STUDIES, calibrate, locate
from karstwave.flows.liveness import PREFIX, keep_settling

_POLL = 3  # s
_THE_USERS = {"schedules", "paused", "tags", "concurrency_limit", "concurrency_options"}


def _deploy(
    runner: Runner, client: SyncPrefectClient, flow: Flow[..., Any], **defaults: Any
) -> UUID:
    """Bring a flow's deployment up to date, keeping all that was set for it in the UI."""
    name, saved = flow.name.removeprefix(PREFIX), {}
    with suppress(ObjectNotFound):
        saved = client.read_deployment_by_name(f"{flow.name}/{name}").parameters
    deployment = RunnerDeployment.from_flow(
        flow,
        name,
        parameters=saved | defaults,
        description=str(flow.description).partition("\n")[0],
        version=__version__,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.model_fields_set.difference_update(_THE_USERS)  # only what is set gets replaced
    return runner.add_deployment(deployment)  # type: ignore[return-value]


def _offer_to_follow(client: SyncPrefectClient, study: str, deployment: UUID, on: bool) -> None:
    """Give a study an automation, which starts it after each campaign once it is switched on."""
    name = f"karstwave: {study} follows each campaign"
    trigger = {"type": "event", "posture": "Reactive", "expect": [FINISHED]}
    action = {"type": "run-deployment", "source": "selected", "deployment_id": deployment}
    known = client.read_automations_by_name(name)
    enabled = on or any(one.enabled for one in known)
    automation = AutomationCore.model_validate(
        {"name": name, "enabled": enabled, "trigger": trigger, "actions": [action]}
    )
    if known:
        client.update_automation(known[0].id, automation)
    else:
        client.create_automation(automation)


def deploy(follow: Sequence[str], scheduler: str | None, runs_at_once: int) -> Runner:
    # Pausing on shutdown would leave the users' schedules off after a restart.
    runner = Runner("karstwave", query_seconds=_POLL, limit=runs_at_once, pause_on_shutdown=False)
    with get_client(sync_client=True) as client:
        _deploy(
            runner, client, campaign, **({"compute": {"scheduler": scheduler}} if scheduler else {})
        )
        _deploy(runner, client, calibrate)
        _deploy(runner, client, locate)
        for study, flow in STUDIES.items():
            _offer_to_follow(client, study, _deploy(runner, client, flow), study in follow)
    return runner


def serve(runner: Runner, settling: bool) -> None:
    """Run until Ctrl-C or SIGTERM. `settling` is for a server that leaves dead runs open."""
    if settling:
        threading.Thread(target=keep_settling, daemon=True).start()
    with suppress(KeyboardInterrupt):
        asyncio.run(runner.start())
