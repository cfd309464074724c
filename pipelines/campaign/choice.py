"""Which scenario a run is about."""

from pathlib import Path

from karstwave.pipelines.jobs import log
from karstwave.scenario.files import load_scenario, parse_scenario
from karstwave.scenario.settings import Scenario
from karstwave.store.folder import RunFolder


def stored_or_loaded(source: Path | None, preset: str | None) -> Scenario:
    """The scenario in a file, or the one that a run folder was last run with; else the default."""
    if source and source.is_dir():
        stored = RunFolder(source).manifest().scenario
        log.info("Using the scenario stored in %s.", source)
        return parse_scenario(stored, preset=preset)
    return load_scenario(source, preset)
