"""Figures of monitoring records, their forecasts and the tests of those."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from karstwave.models.settlement.site import Point
from karstwave.reports.page import BLUE, GREY, INK, ORANGE, new_figure
from karstwave.reports.studies.parts import panels

MOST_PANELS = 6
_RECENT_READINGS = 40
_COLOURS = {
    "recommended": ORANGE,
    "persistence": GREY,
    "damped_trend": "C5",
    "grey": "C2",
    "bp": "C4",
    "bp_adaboost": BLUE,
}


@dataclass(frozen=True)
class Drawing:
    """What the figures need to know of each point."""

    points: list[Point]
    is_dated: bool  # days count from 1970, as matplotlib's do
    ranked: list[str]  # names, the most urgent first
    forecasts: dict[str, pd.DataFrame]
    curves: dict[str, dict[str, Any]]  # of final settlement, by point and method
    alarm: float | None

    def point(self, name: str) -> Point:
        return next(point for point in self.points if point.name == name)

    def time_axis(self, axes: Axes) -> None:
        if self.is_dated:
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            axes.xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
        else:
            axes.set_xlabel("Day")

    def panels(self, figure: Figure, titles: list[str]) -> list[tuple[Axes, Point]]:
        grid = panels(figure, len(titles), 2 if len(titles) == 4 else 3)
        for axes, title in zip(grid, titles, strict=True):
            axes.set_title(title)
            self.time_axis(axes)
        figure.supylabel("Reading (mm)", size=10)
        return list(zip(grid, map(self.point, self.ranked), strict=False))


def _legend(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=6)


def site_figure(drawing: Drawing) -> Figure:
    figure = new_figure(3.4)
    axes, shades = figure.subplots(), np.linspace(0, 0.9, len(drawing.points))
    for point, colour in zip(drawing.points, colormaps["viridis"](shades), strict=True):
        axes.plot(point.days, point.values, color=colour, lw=0.8)
    axes.set_ylabel("Reading (mm)")
    drawing.time_axis(axes)
    return figure


def forecast_figure(drawing: Drawing, titles: list[str]) -> Figure:
    figure = new_figure(2.7)
    for axes, point in drawing.panels(figure, titles):
        recent, ahead = slice(-_RECENT_READINGS, None), drawing.forecasts[point.name]
        days = np.append(point.days[-1], ahead["day"])
        low, mean, high = (
            np.append(point.values[-1], ahead[key]) for key in ("low", "forecast", "high")
        )
        axes.plot(
            point.days[recent], point.values[recent], ".-", color=INK, lw=0.8, label="measured"
        )
        axes.plot(days, mean, color=ORANGE, label="forecast")
        axes.fill_between(days, low, high, color=ORANGE, alpha=0.2, lw=0, label="90% interval")
        if drawing.alarm:
            level = np.copysign(drawing.alarm, mean[-1])
            axes.axhline(level, color="C3", ls="--", lw=1, label="alarm level")
    _legend(figure)
    return figure


def final_figure(drawing: Drawing, titles: list[str]) -> Figure:
    figure, styles = (
        new_figure(2.7),
        {"hyperbolic": ("hyperbolic", BLUE), "asaoka": ("Asaoka", ORANGE)},
    )
    for axes, point in drawing.panels(figure, titles):
        axes.plot(point.days, point.values, ".", color=INK, ms=3, label="measured")
        for method, curve in drawing.curves[point.name].items():
            if curve.final_ is not None:
                label, colour = styles[method]
                days = np.linspace(curve.first_day_, 2 * point.days[-1] - point.days[0], 100)
                axes.plot(days, curve.predict(days), color=colour, label=label)
                axes.axhline(curve.final_, color=colour, ls=":", lw=1)
    _legend(figure)
    return figure


def backtest_figure(scores: dict[str, Any], names: dict[str, str]) -> Figure:
    figure = new_figure(3.4)
    left, right = figure.subplots(1, 2)
    for model, colour in _COLOURS.items():
        errors = scores["models"][model]["rmse_by_readings_ahead"]
        left.plot(range(1, len(errors) + 1), errors, "o-", ms=3, color=colour, label=names[model])
    by_origin = pd.DataFrame(scores["rmse_by_origin"])
    for model in "persistence", "recommended":
        right.plot(by_origin["origin"], by_origin[model], "o-", ms=3, color=_COLOURS[model])
    for axes, label in (left, "Readings ahead"), (right, "Reading at the origin"):
        axes.set(xlabel=label, ylabel="RMSE (mm)", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure)
    return figure


def paper_figure(
    drawing: Drawing, test: pd.DataFrame, names: dict[str, str], limit: float
) -> Figure:
    """One point's predictions and residuals: the median seed's, and the range over the seeds."""
    figure, point = new_figure(5.4), drawing.point(test["point"].iloc[0])
    grid = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=[3, 2])
    titles = {"free": "Free: from the training readings", "fed": "Fed: one reading ahead"}
    seen = point.days <= test["day"].max()
    for (above, below), (mode, title) in zip(grid.T, titles.items(), strict=True):
        above.plot(point.days[seen], point.values[seen], ".-", color=INK, lw=0.8, label="measured")
        for model, rows in test[test["mode"] == mode].groupby("model", sort=False):
            for axes, column in (above, "predicted"), (below, "residual"):
                runs = rows.groupby("day")[column].agg(["min", "median", "max"])
                axes.plot(runs["median"], color=_COLOURS[model], label=names[model])
                axes.fill_between(
                    runs.index, runs["min"], runs["max"], color=_COLOURS[model], alpha=0.15, lw=0
                )
        for edge in -limit, limit:
            below.axhline(edge, color=INK, ls="--", lw=0.7)
        above.set_title(title)
        drawing.time_axis(below)
    grid[0, 0].set_ylabel("Reading (mm)")
    grid[1, 0].set_ylabel("Residual (mm)")
    _legend(figure)
    return figure
