"""Taking a run folder for one campaign."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from karstwave.pipelines.campaign.survey import Survey, survey
from karstwave.pipelines.inputs import with_files_read
from karstwave.scenario.settings import Scenario
from karstwave.store.folder import RunFolder

_held: ContextVar[Survey | None] = ContextVar("held", default=None)


@contextmanager
def claim(scenario: Scenario, out: Path | str, *, solving_here: bool = True) -> Iterator[Survey]:
    """Be the only writer of `out`, and learn what is left to do there. Raises KarstwaveError.

    Claims nest, so that a command can hold the folder while Prefect starts, and the flow need not
    check every stored byte again.
    """
    folder, scenario, held = RunFolder(Path(out)), with_files_read(scenario), _held.get()
    if held and (held.folder.path.absolute(), held.scenario) == (folder.path.absolute(), scenario):
        yield held
        return
    if not folder.is_run():
        survey(scenario, out, solving_here=solving_here)  # refuse bad input before writing anything
    with folder.writing():
        work = survey(scenario, out, solving_here=solving_here)
        folder.mend_manifest(work.manifest)
        token = _held.set(work)
        try:
            yield work
        finally:
            _held.reset(token)
