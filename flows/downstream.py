"""Calibration, the locator and the four studies as Prefect flows."""

from pathlib import Path
from typing import Any

from prefect import Flow, flow

from karstwave.flows.showing import shown
from karstwave.pipelines.calibrate import run as calibration
from karstwave.pipelines.granite.run import GraniteSettings, run_granite
from karstwave.pipelines.locate.run import LocateSettings, locate_records
from karstwave.pipelines.studies.liquefaction import LiquefactionSettings, run_liquefaction
from karstwave.pipelines.studies.pillars import PillarsSettings, run_pillars
from karstwave.pipelines.studies.settlement import SettlementSettings, run_settlement

_CALIBRATE = calibration.CalibrateSettings()
_LOCATE, _SETTLEMENT, _PILLARS = LocateSettings(), SettlementSettings(), PillarsSettings()
_LIQUEFACTION, _GRANITE = LiquefactionSettings(), GraniteSettings()


def _path(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None


@flow(name="karstwave-calibrate", flow_run_name="{out}", persist_result=False)
def calibrate(
    records: list[str],
    out: str = "runs/ground",
    settings: calibration.CalibrateSettings = _CALIBRATE,
) -> Any:
    """Fit the ground to shots on a line, or to pile blows, and write a scenario for it.

    Args:
        records: Record files or folders, on the machine that serves the flows.
        out: The folder for site.toml and the report.
        settings: How to read the records, and any start.
    """
    return shown(calibration.calibrate, [*map(_path, records)], _path(out), settings)


@flow(name="karstwave-locate", flow_run_name="{out}", persist_result=False)
def locate(
    records: list[str],
    folder: str = "runs/paper",
    out: str = "runs/located",
    settings: LocateSettings = _LOCATE,
) -> Any:
    """Find cavities in field records, with a finished campaign's simulations.

    Args:
        records: Record files, on the machine that serves the flows.
        folder: The campaign's run folder.
        out: The folder for the report.
        settings: How to read the records.
    """
    return shown(locate_records, _path(folder), [*map(_path, records)], _path(out), settings)


@flow(name="karstwave-settlement", flow_run_name="{out}", persist_result=False)
def settlement(
    table: str | None = None,
    out: str = "runs/settlement",
    settings: SettlementSettings = _SETTLEMENT,
) -> Any:
    """Forecast settlement from monitoring readings.

    Args:
        table: A table, workbook or folder of readings. With none, a synthetic example.
        out: The folder for the results.
        settings: Columns, horizon and alarm levels.
    """
    return shown(run_settlement, _path(table), _path(out), settings)


@flow(name="karstwave-pillars", flow_run_name="{out}", persist_result=False)
def pillars(
    table: str | None = None, out: str = "runs/pillars", settings: PillarsSettings = _PILLARS
) -> Any:
    """Classify the stability of mine pillars.

    Args:
        table: A table of cases. With none, a synthetic example.
        out: The folder for the results.
        settings: Columns and validation.
    """
    return shown(run_pillars, _path(table), _path(out), settings)


@flow(name="karstwave-liquefaction", flow_run_name="{out}", persist_result=False)
def liquefaction(
    table: str | None = None,
    out: str = "runs/liquefaction",
    settings: LiquefactionSettings = _LIQUEFACTION,
) -> Any:
    """Predict the settlement that liquefaction causes.

    Args:
        table: A table of cases. With none, a synthetic example.
        out: The folder for the results.
        settings: Columns, transforms and validation.
    """
    return shown(run_liquefaction, _path(table), _path(out), settings)


@flow(name="karstwave-granite", flow_run_name="{out}", persist_result=False)
def granite(
    source: str | None = None, out: str = "runs/granite", settings: GraniteSettings = _GRANITE
) -> Any:
    """Segment cracks and minerals through a compression test.

    Args:
        source: A video, or a folder of images. With none, a synthetic specimen.
        out: The folder for the results.
        settings: Labels, scale and training.
    """
    return shown(run_granite, _path(source), _path(out), settings)


STUDIES: dict[str, Flow[..., Any]] = {
    "settlement": settlement,
    "pillars": pillars,
    "liquefaction": liquefaction,
    "granite": granite,
}
