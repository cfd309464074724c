"""The commands on field records."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from karstwave.cli.output import AsJson, answer
from karstwave.pipelines.locate.settings import LocateSettings, ReadingSettings

_OPTIONS = Parameter(name="*")  # each setting becomes an option of its own


def locate(
    folder: Path,
    /,
    *records: Path,
    out: Path | None = None,
    settings: Annotated[LocateSettings | None, _OPTIONS] = None,
    as_json: AsJson = False,
) -> int:
    """Find a cavity in field records, or that there is none. Exits with 1 if any is unreadable.

    Args:
        folder: The run folder of a finished campaign.
        records: Tables, SEG-2, SEG-Y, SU, miniSEED, SAC or `solve`'s .npz, or folders of them.
        out: A folder for the report, the results and the site map.
    """
    from karstwave.cli.terminal import say, showing_progress
    from karstwave.pipelines.locate.run import locate_records

    with showing_progress():
        outcome = locate_records(folder, records, out, settings or LocateSettings())
    answer(outcome.values, outcome.words, as_json)
    errors = [entry["error"] for entry in outcome.values if entry["error"]]
    for error in errors:
        say(f"Error: {error}")
    return int(bool(errors))


def plot(
    *record: Path,
    out: Path | None = None,
    settings: Annotated[ReadingSettings | None, _OPTIONS] = None,
    as_json: AsJson = False,
) -> None:
    """Plot a record, to show what was read from it.

    Args:
        record: A record's file or, where each holds one channel, its files or their folder.
        out: A .png, .svg or .pdf file. The default is the record's name with .png.
    """
    from karstwave.pipelines.locate.plot import plot_record

    outcome = plot_record(record, out, settings or ReadingSettings())
    answer(outcome.values, outcome.words, as_json)
