"""Dask workers in SLURM or PBS jobs, kept up to strength.

dask-jobqueue writes, submits and cancels the jobs. Its clusters do not replace a job that has been
cancelled or has run out of time, so the queue is watched here.
"""

import asyncio
import getpass
import itertools
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from distributed import Security
from distributed.comm import get_address_host_port
from distributed.utils import get_ip_interface

from karstwave.errors import CampaignError
from karstwave.pipelines.jobs import log
from karstwave.scenario.compute import BatchCluster

_LISTINGS = {
    "slurm": ["squeue", "--noheader", "--format=%A", "--user"],
    "pbs": ["qselect", "-s", "QRHWT", "-u"],
}
_OWN_ADDRESS = (  # a program that prints the address by which a node reaches the scheduler
    "import socket; s = socket.socket(type=socket.SOCK_DGRAM); "
    "s.connect({!r}); print(s.getsockname()[0])"
)
_LOOK_EVERY = 15  # s, to spare the batch system
_ROUNDS_IN_VAIN = 3  # of jobs that end with no worker ever connected


def _job_type(kind: str) -> Any:
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.slurm import SLURMJob

    # On import, dask-jobqueue makes Ctrl-C exit with 0, as if the run had finished.
    if signal.getsignal(signal.SIGINT) is not on_ctrl_c:
        signal.signal(signal.SIGINT, on_ctrl_c)
    return {"slurm": SLURMJob, "pbs": PBSJob}[kind]


def scheduler_host(settings: BatchCluster) -> str:
    """This machine's address, for the nodes to connect to."""
    try:
        if settings.interface:
            return get_ip_interface(settings.interface)
        return socket.gethostbyname(socket.gethostname())
    except (OSError, ValueError) as error:
        raise CampaignError(f"set `interface` in the cluster file: {error}") from None


class BatchJobs:
    """While entered and tended, keeps `settings.jobs` jobs queued or running."""

    def __init__(self, settings: BatchCluster, per_job: int, scheduler: str, security: Security):
        self._settings, self._per_job = settings, per_job
        self._scheduler, self._security = scheduler, security
        self._folder = Path(settings.folder).expanduser().absolute()
        self._live: list[Any] = []
        self._numbers = itertools.count(1)
        self._next_look, self._ended_in_vain = 0.0, 0

    def __enter__(self) -> Self:
        kind = self._settings.kind
        for program in (_job_type(kind).submit_command, _LISTINGS[kind][0]):
            if not shutil.which(program):
                raise CampaignError(
                    f"there is no {program} here; start the run on a {kind} cluster"
                )
        if not re.fullmatch(r"[\w./+@-]+", str(self._folder)):
            raise CampaignError(
                f"job scripts cannot name {self._folder}; in the cluster file, set `folder` to a "
                "path with no spaces or punctuation"
            )
        self._folder.mkdir(parents=True, exist_ok=True)
        self._keys = tempfile.TemporaryDirectory(prefix="keys-", dir=self._folder)  # owner only
        for name in ("ca_file", "cert", "key"):
            content = self._security.get_tls_config_for_role("worker")[name]
            Path(self._keys.name, name).write_text(content)
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._live:
            asyncio.run(job.close())
        self._keys.cleanup()

    def new_job(self) -> Any:
        settings, keys = self._settings, Path(self._keys.name)
        python = f"{shlex.quote(settings.python)} -P"
        # Left alone, a worker listens on every interface, and their names differ between nodes.
        facing = _OWN_ADDRESS.format(get_address_host_port(self._scheduler))
        return _job_type(settings.kind)(
            self._scheduler,
            name=f"job-{next(self._numbers)}",
            job_name="karstwave",
            cores=self._per_job,
            processes=self._per_job,
            memory=f"{settings.memory}GB",
            walltime=settings.walltime,
            queue=settings.queue or None,
            account=settings.account or None,
            python=python,
            job_script_prologue=list(settings.prologue),
            job_extra_directives=list(settings.directives),
            log_directory=str(self._folder),
            protocol="tls://",
            security=Security(
                tls_ca_file=str(keys / "ca_file"),
                tls_worker_cert=str(keys / "cert"),
                tls_worker_key=str(keys / "key"),
            ),
            worker_extra_args=[
                f'--host="$({python} -c {shlex.quote(facing)})"',
                "--memory-limit=0",
                "--no-dashboard",
                "--dashboard-address=127.0.0.1:0",
            ],
        )

    def _still_listed(self) -> list[Any]:
        command = [*_LISTINGS[self._settings.kind], getpass.getuser()]
        try:
            listing = subprocess.check_output(
                command, text=True, stderr=subprocess.PIPE, timeout=60
            )
        except subprocess.SubprocessError:
            return self._live  # the batch system is busy, which says nothing about our jobs
        listed = set(re.findall(r"^\s*(\d+)", listing, re.MULTILINE))
        return [job for job in self._live if job.job_id in listed]

    def tend(self, connected: int) -> None:
        """Submit the jobs that are lacking. Raises CampaignError if none can give a worker."""
        if connected:
            self._ended_in_vain = 0
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_EVERY
        listed = self._still_listed()
        ended, self._live = len(self._live) - len(listed), listed
        self._ended_in_vain += ended
        if self._ended_in_vain >= _ROUNDS_IN_VAIN * self._settings.jobs:
            raise CampaignError(
                f"{self._ended_in_vain} batch jobs have ended with no worker connected; see their "
                f"logs in {self._folder}, and check `python`, `prologue` and `interface`"
            )
        self._top_up("Replaced" if ended else "Submitted")

    def _top_up(self, verb: str) -> None:
        had = len(self._live)
        try:
            while len(self._live) < self._settings.jobs:
                asyncio.run((job := self.new_job()).start())
                self._live.append(job)
        except (RuntimeError, ValueError) as error:
            reason = str(error).rpartition("stderr:")[2].strip()
            if not self._live:
                raise CampaignError(f"the batch system refused a job: {reason}") from None
            # Perhaps the user's quota is full. Carry on with fewer, and try again at the next look.
            log.warning("The batch system refused a job: %s", reason)
        if new := len(self._live) - had:
            log.info("%s %d batch job%s.", verb, new, "s" * (new > 1))
