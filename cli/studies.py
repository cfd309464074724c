"""The commands of the three studies on users' tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from karstwave.cli.output import AsJson, answer
from karstwave.pipelines.outcome import Outcome
from karstwave.pipelines.studies.settings import (
    LiquefactionSettings,
    PillarsSettings,
    SettlementSettings,
)

_OPTIONS = Parameter(name="*")  # each setting becomes an option of its own


def _run(study: Callable[..., Outcome], *arguments: Any, as_json: bool) -> None:
    from karstwave.cli.terminal import showing_progress

    with showing_progress():
        outcome = study(*arguments)
    answer(outcome.values, outcome.words, as_json)


def settlement(
    table: Path | None = None,
    /,
    *,
    out: Path,
    settings: Annotated[SettlementSettings | None, _OPTIONS] = None,
    as_json: AsJson = False,
) -> None:
    """Forecast settlement from monitoring.

    Args:
        table: A table, workbook or folder of readings. With none, a synthetic example runs.
        out: The folder for the report, the metrics and the forecasts.
    """
    from karstwave.pipelines.studies.settlement import run_settlement

    _run(run_settlement, table, out, settings or SettlementSettings(), as_json=as_json)


def pillars(
    table: Path | None = None,
    /,
    *,
    out: Path,
    settings: Annotated[PillarsSettings | None, _OPTIONS] = None,
    as_json: AsJson = False,
) -> None:
    """Classify the stability of mine pillars, or any table of cases.

    Args:
        table: One pillar a row. With none, a synthetic example runs.
        out: The folder for the report, the metrics, the predictions and the model.
    """
    from karstwave.pipelines.studies.pillars import run_pillars

    _run(run_pillars, table, out, settings or PillarsSettings(), as_json=as_json)


def liquefaction(
    table: Path | None = None,
    /,
    *,
    out: Path,
    settings: Annotated[LiquefactionSettings | None, _OPTIONS] = None,
    as_json: AsJson = False,
) -> None:
    """Predict settlement by liquefaction, or any numeric column.

    Args:
        table: One building or site a row. With none, a synthetic example runs.
        out: The folder for the report, the metrics, the predictions and the model.
    """
    from karstwave.pipelines.studies.liquefaction import run_liquefaction

    _run(run_liquefaction, table, out, settings or LiquefactionSettings(), as_json=as_json)
