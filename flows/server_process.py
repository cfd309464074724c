"""Run as a program: Prefect's server on the inherited socket, until its last user has gone."""

import fcntl
import os
import socket
import sys
import threading
import time
from datetime import UTC, datetime

import uvicorn

from karstwave.flows.server import home, lock_file, try_lock

_POLL = 0.2  # s
_GRACE = 10  # s to write out the last events
_SETTINGS = {
    "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "ui"),
    "PREFECT_SERVER_UI_API_URL": "/api",  # so that the UI also works through an SSH tunnel
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",  # or a schedule due soon is missed
    "PREFECT_SERVER_API_MAX_PARAMETER_SIZE": "8000000",  # bytes; for the longest list of cavities
}


def _stop_when_unused(server: uvicorn.Server) -> None:
    with lock_file("door") as door, lock_file("users") as users:
        fcntl.flock(door, fcntl.LOCK_EX)
        while not try_lock(users):
            fcntl.flock(door, fcntl.LOCK_UN)
            time.sleep(_POLL)
            fcntl.flock(door, fcntl.LOCK_EX)
        # The door stays shut until this process has ended, so no run joins a dying server.
        threading.Timer(_GRACE, os._exit, [0]).start()
        if server.started:
            settle(datetime.now(UTC))
        server.should_exit = True
        threading.Event().wait()


def _settle_once_started(server: uvicorn.Server, start: datetime) -> None:
    while not server.started:
        time.sleep(_POLL)
    keep_settling(start)


if __name__ == "__main__":
    os.environ.update(_SETTINGS)
    start = datetime.now(UTC)
    from karstwave.flows.liveness import keep_settling, settle  # Prefect reads settings on import

    server = uvicorn.Server(
        uvicorn.Config("prefect.server.api.server:create_app", factory=True, log_level="warning")
    )
    threading.Thread(target=_stop_when_unused, args=[server], daemon=True).start()
    threading.Thread(target=_settle_once_started, args=[server, start], daemon=True).start()
    try:
        server.run([socket.socket(fileno=int(sys.argv[1]))])
    finally:
        os._exit(0)
