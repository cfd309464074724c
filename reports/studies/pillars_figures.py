"""Figures of a table of classed cases, and of how well it is classified."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from karstwave.models.pillars.safety import FAILED_BELOW, STABLE_ABOVE
from karstwave.reports.page import BLUE, GREY, INK, ORANGE, new_figure
from karstwave.reports.studies.parts import panels

MOST_BOXES, MOST_PAIRED = 16, 8


def _colours(count: int) -> np.ndarray:
    return colormaps["viridis"](np.linspace(0.05, 0.85, count))


def accuracy_figure(nested: dict[str, Any], paper: dict[str, Any], names: dict[str, str]) -> Figure:
    models = [name for name in names if name in nested]
    figure = new_figure(0.26 * len(models) + 1)
    axes, rows = figure.subplots(), range(len(models))
    for row, name in enumerate(models):
        repeats = nested[name]["accuracy_by_repeat"]
        axes.plot([min(repeats), max(repeats)], [row, row], color=ORANGE, alpha=0.4, lw=4)
    for scores, style, colour, label in (
        (nested, "o", ORANGE, "nested validation"),
        (paper, "D", BLUE, "the paper's test"),
    ):
        values = [scores[name]["accuracy"] if name in scores else np.nan for name in models]
        axes.plot(values, rows, style, ms=5, color=colour, label=label)
    axes.set_yticks(rows, [names[name] for name in models])
    axes.set(xlabel="Accuracy", ylim=(len(models) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(axis="y", color="#e3e8ec")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _confusion(axes: Axes, counts: np.ndarray, classes: list[str], title: str) -> None:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
    slant = 30 if sum(map(len, classes)) > 22 else 0
    axes.set_xticks(range(len(classes)), classes, size=8, rotation=slant)
    axes.set_yticks(range(len(classes)), classes, size=8)
    axes.set_title(title, size=9)


def confusion_figure(scores: dict[str, Any], classes: list[str]) -> Figure:
    figure = new_figure(1.9)
    grid = panels(figure, len(scores), 4, sharex=True, sharey=True)
    for axes, (title, each) in zip(grid, scores.items(), strict=True):
        _confusion(axes, np.array(each["confusion"]), classes, title)
    figure.supxlabel("Predicted", size=10)
    figure.supylabel("Actual", size=10)
    return figure


def held_out_figure(
    scores: dict[str, Any], probabilities: np.ndarray, y: np.ndarray, classes: list[str]
) -> Figure:
    """The recommended model's confusion matrix, and whether its probabilities come true."""
    figure = new_figure(3.6)
    left, right = figure.subplots(1, 2)
    _confusion(left, np.array(scores["confusion"]), classes, "Held-out rows, over all repeats")
    left.set(xlabel="Predicted", ylabel="Actual")
    came_true = np.broadcast_to(np.eye(len(classes))[y], probabilities.shape)
    pairs = pd.DataFrame({"said": probabilities.ravel(), "true": came_true.ravel()})
    bins = pairs.groupby(np.minimum(pairs["said"] // 0.2, 4)).mean()
    right.plot([0, 1], [0, 1], color=GREY, lw=1)
    right.plot(bins["said"], bins["true"], "o-", color=ORANGE)
    right.set(xlabel="Probability given to a class", ylabel="Share of rows in that class")
    right.set_title("Reliability of the probabilities", size=9)
    return figure


def box_figure(X: np.ndarray, y: np.ndarray, features: list[str], classes: list[str]) -> Figure:
    figure, count = new_figure(2.3), min(len(features), MOST_BOXES)
    first, *others = panels(figure, count + 1, 3 if count < 6 else 4)
    colours, positions = _colours(len(classes)), range(len(classes))
    first.bar(positions, np.bincount(y), color=colours, alpha=0.7)
    first.set_title("Rows")
    for axes, values, name in zip(others, X.T, features, strict=False):
        by_class = [values[(y == each) & ~np.isnan(values)] for each in positions]
        style: dict[str, Any] = {"medianprops": {"color": INK}, "flierprops": {"markersize": 3}}
        drawn = axes.boxplot(by_class, positions=positions, widths=0.6, patch_artist=True, **style)
        for box, colour in zip(drawn["boxes"], colours, strict=True):
            box.set_facecolor((*colour[:3], 0.7))
        axes.set_title(name)
    for axes in first, *others:
        axes.set_xticks(positions, classes, size=8, rotation=30 * (sum(map(len, classes)) > 22))
    return figure


def correlation_figure(
    X: np.ndarray, y: np.ndarray, features: list[str], classes: list[str]
) -> Figure:
    """Scatter plots below the diagonal, and Pearson's coefficients above it, all on one axes."""
    frame = pd.DataFrame(X[:, :MOST_PAIRED])
    count, correlations = frame.shape[1], frame.corr().to_numpy()
    placed = (0.84 * (frame - frame.min()) / (frame.max() - frame.min()) - 0.42).to_numpy()
    figure, colours = new_figure(min(1.2 * count + 1, 8)), _colours(len(classes))
    axes, is_above = figure.subplots(), np.triu(np.ones((count, count), bool), 1)
    axes.imshow(np.where(is_above, correlations, np.nan), "RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for row, column in np.argwhere(is_above):
        value = correlations[row, column]
        colour, text = (
            "white" if abs(value) > 0.6 else INK,
            "" if np.isnan(value) else f"{value:z.2f}",
        )
        axes.text(column, row, text, ha="center", va="center", color=colour)
        axes.scatter(row + placed[:, row], column - placed[:, column], 6, colours[y], lw=0)
    for at, name in enumerate(features[:count]):
        axes.text(at, at, name.replace(" ", "\n", 1), ha="center", va="center", size=9)
    for edge in np.arange(count + 1) - 0.5:
        axes.axhline(edge, color=GREY, lw=0.6)
        axes.axvline(edge, color=GREY, lw=0.6)
    axes.set_axis_off()
    marks = [Line2D([], [], marker="o", ls="", color=colour) for colour in colours]
    figure.legend(marks, classes, loc="outside lower center", ncols=min(len(classes), 6))
    return figure


def safety_figure(factor: np.ndarray, y: np.ndarray, classes: list[str]) -> Figure:
    figure = new_figure(0.55 * len(classes) + 1.2)
    axes, jitter = figure.subplots(), np.random.default_rng(0).uniform(-0.25, 0.25, len(y))
    axes.scatter(factor, y + jitter, 14, _colours(len(classes))[y], lw=0)
    for limit in FAILED_BELOW, STABLE_ABOVE:
        axes.axvline(limit, color=INK, ls="--", lw=1)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xscale="log", xlabel="Safety factor")
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 1.4, 2, 3, 5, 7)), minor_formatter=NullFormatter()
    )
    axes.xaxis.set_major_formatter("{x:g}")
    return figure
