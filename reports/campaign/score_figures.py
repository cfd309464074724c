"""Figures of how well the locators do."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from karstwave.reports.page import BLUE, INK, ORANGE, new_figure

_MOST_PANELS, _MOST_LABELS = 4, 60
_PROTOCOLS = {"random_split": ("random split", BLUE), "held_out_solves": ("unseen solves", ORANGE)}


def neighbours_figure(
    sweep: list[dict[str, Any]],
    tolerances: tuple[float, ...],
    paper: dict[tuple[int, float], float],
) -> Figure:
    """Hit rates against k. `paper` holds the paper's, by k and tolerance."""
    figure, ks = new_figure(3.2), [row["neighbours"] for row in sweep]
    panels = figure.subplots(1, len(tolerances), sharey=True, squeeze=False)[0]
    for axes, tolerance in zip(panels, tolerances, strict=True):
        key = f"within_{tolerance:g}m"
        for protocol, (label, colour) in _PROTOCOLS.items():
            rates = [row[protocol][key] for row in sweep]
            axes.plot(ks, rates, "o-", ms=3, color=colour, label=label)
        theirs = {k: rate for (k, within), rate in paper.items() if within == tolerance}
        axes.plot(list(theirs), list(theirs.values()), "D", color=INK, ms=5, label="the paper")
        axes.set(title=f"Within {tolerance:g} m", xlabel="k", ylim=(0, 1.03))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[-1].legend(loc="lower right")
    return figure


def miss_section_figure(cases: pd.DataFrame) -> Figure:
    """The share of rotations that miss. `cases` has the labels, `offset` and `miss`."""
    groups = (
        list(cases.groupby("diameter"))
        if cases.diameter.nunique() <= _MOST_PANELS
        else [(None, cases)]
    )
    figure = new_figure(3.4)
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (diameter, group) in zip(panels, groups, strict=True):
        rates = group.groupby(["offset", "cover"]).miss.mean().reset_index()
        labelled = len(rates) <= _MOST_LABELS
        cells = axes.scatter(
            rates.offset,
            rates.cover,
            c=rates.miss,
            s=480 if labelled else 40,
            marker="s",
            cmap="OrRd",
            vmin=0,
            vmax=1,
            edgecolors="#ccc",
        )
        for offset, cover, rate in rates.to_numpy() if labelled else ():
            axes.text(
                offset,
                cover,
                f"{100 * rate:.0f}",
                ha="center",
                va="center",
                size=8,
                color="white" if rate > 0.6 else INK,
            )
        axes.set(
            title=f"Diameter {diameter:g} m" if diameter else "All diameters", xlabel="offset (m)"
        )
        axes.margins(0.1)
    panels[0].set(ylabel="cover (m)")
    panels[0].invert_yaxis()
    figure.colorbar(
        cells, ax=panels, label="rotations missed", format=PercentFormatter(1), pad=0.01
    )
    return figure


def miss_plan_figure(layouts: list[tuple[np.ndarray, pd.DataFrame]]) -> Figure:
    """The same in plan, for each layout's sensor positions and cases."""
    figure = new_figure(4.2)
    panels = figure.subplots(1, len(layouts[:_MOST_PANELS]), sharey=True, squeeze=False)[0]
    for axes, (sensors, cases) in zip(panels, layouts, strict=False):
        rates = cases.round(6).groupby(["x", "y"]).miss.mean().reset_index()
        dots = axes.scatter(
            rates.x,
            rates.y,
            c=rates.miss,
            s=34,
            cmap="OrRd",
            vmin=0,
            vmax=1,
            edgecolors="#bbb",
            linewidths=0.4,
        )
        axes.plot(sensors[:, 0], sensors[:, 1], "v", color=BLUE, ms=9, mfc="none", mew=1.5)
        axes.set(title=f"{len(sensors)} sensors (triangles)", xlabel="x (m)", aspect="equal")
    panels[0].set(ylabel="y (m)")
    figure.colorbar(dots, ax=panels, label="cavities missed", format=PercentFormatter(1), pad=0.01)
    return figure
