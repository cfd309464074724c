"""Independent pieces of work, and the interface of whatever runs them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from karstwave.errors import CampaignError, KarstwaveError
from karstwave.scenario.case import SOLVER_VERSION

log = logging.getLogger("karstwave")


@dataclass(frozen=True)
class Job:
    """A call that can run on any machine. Its arguments are fetched only when it is about to."""

    name: str
    function: Callable[..., Any]
    arguments: Callable[[], tuple[Any, ...]]


class Failure(NamedTuple):
    reason: str


class Progress(NamedTuple):
    """Travels with log records, as their `progress` attribute."""

    stage: str
    done: int
    total: int


def log_progress(stage: str, done: int, total: int) -> None:
    progress = Progress(stage, done, total)
    log.debug("%s: %d of %d", *progress, extra={"progress": progress})


# Given a stage's name and jobs, yields each job's index with its result or Failure, in any order.
Runner = Callable[[str, Sequence[Job]], Iterator[tuple[int, Any]]]


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The call's result, or a Failure, so that one bad case does not stop the rest."""
    try:
        return function(*arguments)
    except KarstwaveError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def attempt_with_solver(version: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """`attempt`, for a worker on another machine, whose rings must not pass for this version's."""
    if version != SOLVER_VERSION:
        raise CampaignError(f"it has solver version {SOLVER_VERSION}, and this run needs {version}")
    return attempt(function, *arguments)


def run_here(stage: str, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    """The Runner that needs no cluster: one job after another, in this process."""
    for index, job in enumerate(jobs):
        yield index, attempt(job.function, *job.arguments())


def with_progress(runner: Runner, stage: str, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    """Run `jobs`, and log each one as done once the caller has dealt with its result."""
    if not jobs:
        return
    log_progress(stage, 0, len(jobs))
    for done, (index, result) in enumerate(runner(stage, jobs), 1):
        yield index, result
        log_progress(stage, done, len(jobs))


@contextmanager
def listening(handler: logging.Handler) -> Iterator[None]:
    """Send all that the pipelines log, progress included, to `handler` and not to the root's."""
    level, propagate = log.level, log.propagate
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
