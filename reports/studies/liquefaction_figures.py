"""Figures of regressions against the measurements."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from karstwave.models.evaluation import Split
from karstwave.models.liquefaction.model import Prediction
from karstwave.models.liquefaction.terms import Terms
from karstwave.reports.page import BLUE, GREY, INK, ORANGE, new_figure
from karstwave.reports.studies.parts import panels

_MOST_ROWS_DRAWN = 60
_PROTOCOLS = {
    "paper_training": ("training rows", GREY, "s"),
    "monte_carlo": ("Monte Carlo", INK, "x"),
    "folds": ("rows held out", BLUE, "o"),
    "by_group": ("groups held out", ORANGE, "D"),
}


class Axis(NamedTuple):
    """The target, shown in its own unit, on a log axis if its logarithm was modelled."""

    label: str
    terms: Terms

    def scale(self, axes: Axes, which: str) -> None:
        for each in which if self.terms.log_target else "":
            axes.set(**{f"{each}scale": "log"})
            getattr(axes, f"{each}axis").set_major_formatter("{x:g}")
            getattr(axes, f"{each}axis").set_minor_formatter("")

    def parity(self, figure: Figure, grid: list[Axes], y: np.ndarray) -> None:
        ends = self.terms.back(np.array([y.min(), y.max()]))
        for axes in grid:
            axes.plot(ends, ends, color=INK, lw=0.8)
            self.scale(axes, "xy")
        figure.supxlabel(f"Measured {self.label}", size=10)
        figure.supylabel("Predicted", size=10)


def held_out_figure(y: np.ndarray, predictions: dict[str, Prediction], axis: Axis) -> Figure:
    figure, back = new_figure(3.9), axis.terms.back
    grid = panels(figure, len(predictions), 2, sharex=True, sharey=True)
    for axes, (title, prediction) in zip(grid, predictions.items(), strict=True):
        low, high = prediction.interval()
        colours = np.where((low <= y) & (y <= high), BLUE, ORANGE)
        axes.vlines(back(y), back(low), back(high), GREY, lw=0.5, alpha=0.5)
        axes.scatter(back(y), back(prediction.mean), 10, colours, lw=0, zorder=3)
        axes.set_title(title)
    axis.parity(figure, grid, y)
    return figure


def fit_figure(
    y: np.ndarray, split: Split, fitted: dict[str, tuple[Prediction, Prediction]], axis: Axis
) -> Figure:
    figure, back = new_figure(2.9), axis.terms.back
    grid = panels(figure, len(fitted), 3, sharey=True)
    styles = ("training", GREY), ("test", ORANGE)
    for axes, (title, pair) in zip(grid, fitted.items(), strict=True):
        for rows, prediction, (label, colour) in zip(split, pair, styles, strict=True):
            axes.scatter(back(y[rows]), back(prediction.mean), 10, colour, lw=0, label=label)
        axes.set_title(title)
    grid[0].legend()
    axis.parity(figure, grid, y)
    return figure


def row_figure(y: np.ndarray, tested: dict[str, Prediction], banded: str, axis: Axis) -> Figure:
    """Test rows in the order of one model's predictions, with its interval."""
    figure, back = new_figure(4), axis.terms.back
    order = np.argsort(tested[banded].mean)[:: -(-len(y) // _MOST_ROWS_DRAWN)]
    axes, places = figure.subplots(), np.arange(len(order)) + 1
    low, high = (back(each[order]) for each in tested[banded].interval())
    axes.fill_between(places, low, high, color=BLUE, alpha=0.15, lw=0, label="90% interval")
    axes.plot(places, back(tested[banded].mean[order]), color=BLUE, lw=2, label=banded)
    others = [name for name in tested if name != banded]
    for name, marker, colour in zip(others, "+x1_", ("C1", "C2", "C4", "C3"), strict=False):
        axes.plot(places, back(tested[name].mean[order]), marker, color=colour, ms=5, label=name)
    axes.plot(places, back(y[order]), "o", color=INK, ms=4, label="measured")
    axes.set(xlabel="Test row, by predicted size", ylabel=axis.label)
    axis.scale(axes, "y")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def score_figure(results: dict[str, Any], names: dict[str, str]) -> Figure:
    figure, rows = new_figure(2.7), np.arange(len(names))
    left, right = figure.subplots(1, 2, sharey=True)
    for place, protocol in enumerate(filter(results.__contains__, _PROTOCOLS)):
        label, colour, marker = _PROTOCOLS[protocol]
        scores, heights = [results[protocol][model] for model in names], rows + 0.12 * (place - 1.5)
        values = np.maximum([each["r2"] for each in scores], 0)
        left.plot(values, heights, marker, color=colour, ms=5, label=label, clip_on=False)
        right.plot(
            [each.get("coverage", np.nan) for each in scores], heights, marker, color=colour, ms=5
        )
    right.axvline(0.9, color=GREY, lw=1)
    left.set_yticks(rows, list(names.values()))
    left.set(xlabel="R² (drawn at 0 if negative)", xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    right.set(xlabel="Share inside the 90% interval")
    figure.legend(loc="outside lower center", ncols=4)
    return figure
