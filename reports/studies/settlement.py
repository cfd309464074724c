"""The settlement study's report."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from karstwave.reports.studies import settlement_figures as figures
from karstwave.reports.studies.parts import Labels, Rows, Tables, fixed, percent, study_page

NAMES = {
    "recommended": "recommended at the time",
    "pooled": "pooled regression",
    "persistence": "persistence",
    "damped_trend": "damped trend",
    "grey": "GM(1,1)",
    "bp": "BP network",
    "bp_adaboost": "BP-AdaBoost",
}
_HEADLINES = "Alarm level", "Alarm rate", "Forecasts", "Backtest", "The paper's test"
_ALARMS = {
    "alarm": {
        "status": "Status",
        "first_exceeded": "First exceeded",
        "forecast": "Forecast crosses",
        "earliest": "Interval crosses",
        "at_recent_rate": "At the recent rate",
        "on_hyperbola": "On the hyperbola",
    },
    "rate_alarm": {
        "status": "Status",
        "last_exceeded": "Last exceeded",
        "forecast": "Forecast exceeds",
    },
}


def _date(time: str | float | None) -> str:
    return "–" if time is None else time[:10] if isinstance(time, str) else f"{time:g}"


def _forecast_row(point: dict[str, Any]) -> dict[str, str]:
    latest, ahead = point["latest"], point["forecast"]
    return {
        "Point": point["point"],
        "Last read": _date(latest["time"]),
        "Reading (mm)": fixed(latest["value"]),
        "Recent rate (mm/day)": fixed(latest["rate"]),
        "Forecast for": _date(ahead["time"]),
        "Forecast (mm)": fixed(ahead["value"]),
        "90% interval": "–"
        if ahead["low"] is None
        else f"{ahead['low']:.2f} to {ahead['high']:.2f}",
    }


def _alarm_rows(points: list[dict[str, Any]], key: str) -> Rows:
    return [
        {"Point": point["point"]}
        | {title: _date(point[key][name]) for name, title in _ALARMS[key].items()}
        for point in points
        if key in point
    ]


def _final_row(point: dict[str, Any]) -> dict[str, str]:
    row = {"Point": point["point"], "Latest (mm)": fixed(point["latest"]["value"], 1)}
    for key, title in ("hyperbolic", "Hyperbolic (mm)"), ("asaoka", "Asaoka (mm)"):
        row[title] = point[key]["doubt"] or fixed(point[key]["final"], 1)
    return row


def _backtest_rows(scores: dict[str, Any] | None) -> Rows:
    return [
        {
            "Model": NAMES[model],
            "Forecasts": str(each["forecasts"]),
            "RMSE (mm)": fixed(each["rmse"]),
            "MAE (mm)": fixed(each["mae"]),
            "Gain on persistence": percent(each["gain_on_persistence"]),
        }
        for model, each in (scores["models"] if scores else {}).items()
    ]


def _paper_rows(scores: list[dict[str, Any]]) -> Rows:
    return [
        {
            "Model": NAMES[each["model"]],
            "Mode": each["mode"],
            **{
                f"RMSE, {run} run": fixed(each[f"{run}_rmse"])
                for run in ("best", "median", "worst")
            },
            "Largest residual": fixed(each["largest_residual"]),
            "Median relative error": percent(each["median_relative_error"]),
            "Points within the limit": str(each["points_within_limit"]),
        }
        for each in sorted(scores, key=lambda each: each["mode"] == "fed")
    ]


def _residual_rows(test: pd.DataFrame, when: Callable[[float], Any]) -> Rows:
    """The paper's table of one point's readings, for the first seed's free forecasts."""
    first = test[(test["run"] == 0) & (test["mode"] == "free") & (test["model"] != "persistence")]
    rows = []
    for day, found in first.groupby("day"):
        rows.append({"Time": _date(when(day)), "Measured": fixed(found["measured"].iloc[0])})
        for each in found.itertuples():
            relative = None if pd.isna(each.relative_error) else each.relative_error
            rows[-1][f"{NAMES[each.model]} residual"] = fixed(each.residual)
            rows[-1][f"{NAMES[each.model]} relative error"] = percent(relative)
    return rows


def settlement_page(
    metrics: dict[str, Any],
    drawing: figures.Drawing,
    paper: pd.DataFrame,
    when: Callable[[float], Any],
) -> tuple[str, Tables]:
    """The page and its headline tables. `paper` is the result of the paper's test."""
    by_name = {point["point"]: point for point in metrics["points"]}
    points, shown = [by_name[name] for name in drawing.ranked], metrics["paper"]["shown"]
    detail = paper[paper["point"] == shown] if shown else paper
    tables = {
        "Forecasts": list(map(_forecast_row, points)),
        "Alarm level": _alarm_rows(points, "alarm"),
        "Alarm rate": _alarm_rows(points, "rate_alarm"),
        "Final settlement": list(map(_final_row, points)),
        "Backtest": _backtest_rows(metrics["backtest"]),
        "The paper's test": _paper_rows(metrics["paper"]["scores"]),
        "Residuals": _residual_rows(detail, when) if shown else [],
    }

    def draw(labels: Labels) -> dict[str, Figure]:
        titles = labels("point", drawing.ranked[: figures.MOST_PANELS])
        drawn = {
            "forecasts": figures.forecast_figure(drawing, titles),
            "final": figures.final_figure(drawing, titles),
        }
        if len(points) > 1:
            drawn["site"] = figures.site_figure(drawing)
        if metrics["backtest"]:
            drawn["backtest"] = figures.backtest_figure(metrics["backtest"], NAMES)
        if shown:
            drawn["paper"] = figures.paper_figure(
                drawing, detail, NAMES, metrics["settings"]["limit"]
            )
        return drawn

    grey = by_name[shown]["grey"] if shown else None
    page = study_page("settlement.html", metrics, tables, draw, names=NAMES, grey=grey)
    return page, {title: tables[title] for title in _HEADLINES}
