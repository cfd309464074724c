"""The `karstwave calibrate` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from karstwave.cli.output import AsJson, answer
from karstwave.pipelines.calibrate.settings import CalibrateSettings


def calibrate(
    *records: Path,
    out: Path,
    settings: Annotated[CalibrateSettings | None, Parameter(name="*")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit the ground to shots on a line, or to pile blows, and write a scenario for it.

    Args:
        records: Record files, or folders of them.
        out: A folder for site.toml, the report and the results.
    """
    from karstwave.cli.terminal import showing_progress
    from karstwave.pipelines.calibrate.run import calibrate

    with showing_progress():
        outcome = calibrate(records, out, settings)
    answer(outcome.values, outcome.words, as_json)
