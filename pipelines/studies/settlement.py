"""The settlement study: from monitoring records to forecasts, alarms and a report."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from threadpoolctl import threadpool_limits

from karstwave.errors import InputError
from karstwave.models.settlement import final, study
from karstwave.models.settlement.alarms import STATUSES, level_alarm, rate_alarm, recent_rate
from karstwave.models.settlement.final import Asaoka, Hyperbolic
from karstwave.models.settlement.forecasters import GreyModel
from karstwave.models.settlement.networks import BPForecaster
from karstwave.models.settlement.recommended import CANDIDATES, SiteForecaster
from karstwave.models.settlement.site import Point
from karstwave.pipelines.outcome import Outcome
from karstwave.pipelines.studies.run import StudyRun, listed, track
from karstwave.pipelines.studies.settings import SettlementSettings
from karstwave.pipelines.studies.settlement_input import Monitoring, read_monitoring
from karstwave.reports.studies.settlement import NAMES, settlement_page
from karstwave.reports.studies.settlement_figures import Drawing

__all__ = ["SettlementSettings", "run_settlement"]

PREDICTIONS, POINTS, BACKTEST, PAPER = "predictions.csv", "points.csv", "backtest.csv", "paper.csv"
_HIDDEN = {"units": (5,), "layers": (5,) * 5}
_MOST_TESTED = 50  # points in the paper's test, the most urgent; each takes a hundred networks
_FEW_ORIGINS, _CLEARLY_WORSE = 10, 1.1


@threadpool_limits.wrap(1)  # these fits are too small to share out
def run_settlement(table: Path | None, out: Path, settings: SettlementSettings) -> Outcome:
    """Forecast every point in a table, a workbook or a folder of them."""
    run = StudyRun("settlement", table, out, settings, [PREDICTIONS, POINTS, BACKTEST, PAPER])
    monitoring = read_monitoring(run, settings)
    points = monitoring.points
    if settings.show and settings.show not in [point.name for point in points]:
        names = listed(point.name for point in points)
        raise InputError(f"--show '{settings.show}' is not a point; the points are {names}")
    start = monitoring.day_of(settings.final_from, settings) if settings.final_from else None

    forecaster = SiteForecaster(settings.horizon, settings.train, model=settings.forecaster)
    forecaster.fit(points)
    forecasts = forecaster.predict()
    curves = {point.name: _curves(point, start) for point in points}
    ahead = dict(list(forecasts.groupby("point")))
    rows = [
        _point_row(monitoring, point, ahead[point.name], curves[point.name], settings)
        for point in points
    ]
    ranked = [row["point"] for row in sorted(rows, key=lambda row: _urgency(row, settings.show))]

    by_name = {point.name: point for point in points}
    testable = [by_name[name] for name in ranked if len(by_name[name].days) > settings.train]
    networks = {
        name: BPForecaster(settings.lags, _HIDDEN[settings.hidden], learners, settings.seed)
        for name, learners in (("bp", 1), ("bp_adaboost", settings.learners))
    }
    seeds = range(settings.seed, settings.seed + settings.runs)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        paper = study.paper_test(
            testable[:_MOST_TESTED], networks, settings.train, settings.check, seeds, track
        )
        backtest = study.backtest(forecaster, networks, settings.stride, track)
    scores = study.backtest_scores(backtest, ["recommended", *CANDIDATES, *networks])
    _warn_of_weakness(run, scores, forecasts, settings)

    metrics = run.metrics(
        unit="mm",
        readings=sum(len(point.days) for point in points),
        recommended=forecasts["model"].mode()[0],
        backtest=scores,
        paper={
            "scores": study.paper_scores(paper, settings.limit),
            "shown": testable[0].name if testable else None,
        },
        points=rows,
    )
    drawing = Drawing(points, monitoring.is_dated, ranked, ahead, curves, settings.alarm)
    page, tables = settlement_page(metrics, drawing, paper, monitoring.when)
    frames = {PREDICTIONS: forecasts, BACKTEST: backtest, PAPER: paper}
    files: dict[str, Any] = {
        name: _dated(frame, monitoring) for name, frame in frames.items() if len(frame)
    }
    files[POINTS] = pd.json_normalize(metrics["points"], sep=" ")
    return run.finish(metrics, page, files, _summary(metrics), tables)


def _curves(point: Point, start: float | None) -> dict[str, Any]:
    """The curves of final settlement, fitted from `start` or from the middle of the record."""
    first = np.searchsorted(point.days, point.days[[0, -1]].mean() if start is None else start)
    if len(point.days) - first < final.FEWEST_READINGS:
        return {}
    record = point.days[first:], point.values[first:]
    return {"hyperbolic": Hyperbolic().fit(*record), "asaoka": Asaoka().fit(*record)}


def _point_row(
    monitoring: Monitoring,
    point: Point,
    forecast: pd.DataFrame,
    curves: dict[str, Any],
    settings: SettlementSettings,
) -> dict[str, Any]:
    when, last = monitoring.when, forecast.iloc[-1]
    grey = GreyModel().fit(point.days[: settings.train], point.values[: settings.train])
    row = {
        "point": point.name,
        "readings": len(point.days),
        "latest": {
            "time": when(point.days[-1]),
            "value": point.values[-1],
            "rate": recent_rate(point),
        },
        "forecast": {"time": when(last["day"]), "value": last["forecast"]}
        | last[["low", "high", "model"]].to_dict(),
        "grey": {"a": grey.a_, "b": grey.b_, "sign": grey.sign_, "shift": grey.shift_},
    }
    for name in "hyperbolic", "asaoka":
        curve = curves.get(name)
        row[name] = {
            "final": curve and curve.final_,
            "doubt": curve.doubt_ if curve else "too few readings",
        }
    alarms: dict[str, Any] = {}
    if settings.alarm:
        alarms["alarm"] = level_alarm(point, forecast, curves.get("hyperbolic"), settings.alarm)
    if settings.alarm_rate:
        alarms["rate_alarm"] = rate_alarm(point, forecast, settings.alarm_rate)
    for name, alarm in alarms.items():
        row[name] = {
            key: day if key == "status" else when(day) for key, day in alarm._asdict().items()
        }
    return row


def _urgency(row: dict[str, Any], show: str | None) -> tuple[bool, int, float]:
    statuses = [row[name]["status"] for name in ("alarm", "rate_alarm") if name in row]
    worst = min(map(STATUSES.index, statuses), default=0)
    return row["point"] != show, worst, -abs(row["latest"]["value"])


def _dated(frame: pd.DataFrame, monitoring: Monitoring) -> pd.DataFrame:
    times = {day: monitoring.when(day) for day in frame["day"].unique()}
    frame = frame.assign(day=frame["day"].map(times))
    return frame.rename(columns={"day": "date"}) if monitoring.is_dated else frame


def _warn_of_weakness(
    run: StudyRun,
    scores: dict[str, Any] | None,
    forecasts: pd.DataFrame,
    settings: SettlementSettings,
) -> None:
    if forecasts["low"].isna().any():
        run.warn("There are too few past errors to give every forecast an interval.")
    if scores is None:
        needed = settings.train + settings.horizon
        run.warn(
            f"No point has the {needed} readings of a backtest, so the forecasts are untested."
        )
        return
    if scores["origins"] < _FEW_ORIGINS:
        run.warn(f"The backtest has only {scores['origins']} origins; --stride 1 gives it more.")
    errors = {name: each["rmse"] for name, each in scores["models"].items()}
    best = min(CANDIDATES, key=errors.__getitem__)
    is_worse = errors["recommended"] > min(errors["persistence"], _CLEARLY_WORSE * errors[best])
    if is_worse and (best == "persistence" or set(forecasts["model"]) != {best}):
        run.warn(
            f"In hindsight, {NAMES[best]} did better in the backtest: {errors[best]:.2f} mm "
            f"against {errors['recommended']:.2f} mm. --forecaster {best} uses it."
        )
    if (covered := scores["interval_coverage"]) is not None and covered < 0.8:
        run.warn(f"In the backtest, the 90% intervals held only {covered:.0%} of the readings.")


def _summary(metrics: dict[str, Any]) -> list[str]:
    points, scores = metrics["points"], metrics["backtest"]
    lines = [
        f"Points: {len(points)}. Readings: {metrics['readings']:,}. "
        f"Recommended now: {NAMES[metrics['recommended']]}."
    ]
    if scores:
        ours, plain = (scores["models"][name]["rmse"] for name in ("recommended", "persistence"))
        lines.append(f"Backtest RMSE: {ours:.2f} mm, against {plain:.2f} mm for persistence.")
        if scores["interval_coverage"] is not None:
            lines[-1] += f" The 90% intervals held {scores['interval_coverage']:.1%}."
    for key, title in ("alarm", "Alarm level"), ("rate_alarm", "Alarm rate"):
        if key in points[0]:
            found = [
                f"{status} at {listed(names)}"
                for status in STATUSES[:-1]
                if (names := [row["point"] for row in points if row[key]["status"] == status])
            ]
            lines.append(f"{title}: {'; '.join(found) or 'not reached within the forecast'}.")
    return lines
