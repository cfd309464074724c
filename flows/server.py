"""One private Prefect server for all of a user's runs, alive only while one of them is.

Three file locks arrange that, and the system releases them however a process ends. Each run
shares `users`, the server holds `server`, and `door` is held while either comes or goes.
"""

import fcntl
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from platformdirs import user_state_path

from karstwave.errors import KarstwaveError

_START_TIMEOUT = 300  # s; the first start builds the database
_STOP_TIMEOUT = 15  # s


def home() -> Path:
    """Where the server keeps the history of runs."""
    return (
        Path(os.environ.get("KARSTWAVE_HOME") or user_state_path("karstwave")).absolute()
        / "prefect"
    )


def lock_file(name: str) -> IO[str]:
    return (home() / f"{name}.lock").open("a")


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _start(server_lock: IO[str]) -> subprocess.Popen[bytes]:
    # Binding here means that no other process can take the port, and early requests just wait.
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        (home() / "server.log").open("w") as log,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        login = f"karstwave:{secrets.token_urlsafe()}"
        (home() / "address").write_text(f"{url} {login}")
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "karstwave.flows.server_process", str(listener.fileno())],
            env=os.environ | {"PREFECT_API_URL": url, "PREFECT_SERVER_API_AUTH_STRING": login},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=(listener.fileno(), server_lock.fileno()),
            start_new_session=True,  # Ctrl-C in one run must not stop the server of another
        )


@contextmanager
def prefect_api() -> Iterator[None]:
    """Point Prefect at PREFECT_API_URL if that is set, and else at the private server.

    Enter this before importing Prefect. The server starts in the background; see `wait_for_api`.
    """
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    home().mkdir(parents=True, exist_ok=True)
    home().chmod(0o700)  # it holds the password
    os.environ["PREFECT_HOME"] = str(home())
    os.environ["no_proxy"] = ",".join(
        filter(None, [urllib.request.getproxies().get("no"), "127.0.0.1"])
    )
    with lock_file("users") as users:
        with lock_file("door") as door, lock_file("server") as server_lock:
            fcntl.flock(door, fcntl.LOCK_EX)
            fcntl.flock(users, fcntl.LOCK_SH)
            started = _start(server_lock) if try_lock(server_lock) else None
            url, login = (home() / "address").read_text().split()
        os.environ.update(PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=login)
        try:
            yield
        finally:
            del os.environ["PREFECT_API_URL"], os.environ["PREFECT_API_AUTH_STRING"]
            last = try_lock(users)
            fcntl.flock(users, fcntl.LOCK_UN)
            if started and last:
                with suppress(subprocess.TimeoutExpired):
                    started.wait(_STOP_TIMEOUT)


def wait_for_api() -> None:
    """Return once the server answers. Raises KarstwaveError if it does not."""
    url, start = os.environ["PREFECT_API_URL"].rstrip("/"), time.monotonic()
    try:
        urllib.request.urlopen(f"{url}/health", timeout=_START_TIMEOUT).close()
    except (OSError, ValueError) as error:
        own = os.environ.get("PREFECT_HOME") == str(home())
        advice = f"see {home() / 'server.log'}" if own else "check PREFECT_API_URL, or unset it"
        raise KarstwaveError(
            f"no Prefect server answered at {url} after {time.monotonic() - start:.0f} s "
            f"({error}); {advice}"
        ) from None
