"""Run as a program: Prefect's server on the inherited socket, until its last user has gone."""

import fcntl
import os
import socket
import sys
import threading
import time

import uvicorn

from karstwave.flows.server import home, lock_file, try_lock

_POLL = 0.2  # s
_GRACE = 10  # s to write out the last events


def _stop_when_unused(server: uvicorn.Server) -> None:
    with lock_file("door") as door, lock_file("users") as users:
        fcntl.flock(door, fcntl.LOCK_EX)
        while not try_lock(users):
            fcntl.flock(door, fcntl.LOCK_UN)
            time.sleep(_POLL)
            fcntl.flock(door, fcntl.LOCK_EX)
        # The door stays shut until this process has ended, so no run joins a dying server.
        server.should_exit = True
        time.sleep(_GRACE)
        os._exit(0)


if __name__ == "__main__":
    os.environ["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(home() / "ui")
    server = uvicorn.Server(
        uvicorn.Config("prefect.server.api.server:create_app", factory=True, log_level="warning")
    )
    threading.Thread(target=_stop_when_unused, args=[server], daemon=True).start()
    server.run([socket.socket(fileno=int(sys.argv[1]))])
    os._exit(0)
