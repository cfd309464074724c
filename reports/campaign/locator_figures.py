"""Figures of how the waveform locator and the paper's do on held-out blows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from karstwave.models.cavity.waveform.trials import USUAL_NOISE
from karstwave.reports.page import BLUE, GREY, INK, ORANGE, new_figure

_MODELS = {
    "waveform": ("waveform", ORANGE),
    "knn": ("KNN", BLUE),
    "forest": ("forest", INK),
    "tree": ("tree", GREY),
}


def _draw(axes: Axes, rows: list[dict[str, Any]], across: str, key: str) -> None:
    """Each model's rate against the evenly spaced values of `across`, with its error bars."""
    values = sorted({row[across] for row in rows})
    for nudge, (model, (label, colour)) in enumerate(_MODELS.items()):
        if own := sorted(
            (row for row in rows if row["model"] == model), key=lambda row: row[across]
        ):
            rate, low, high = np.transpose(
                [[row[key][part] for part in ("rate", "low", "high")] for row in own]
            )
            places = [values.index(row[across]) + 0.05 * (nudge - 1.5) for row in own]
            axes.errorbar(
                places,
                rate,
                [rate - low, high - rate],
                fmt="o-",
                ms=4,
                elinewidth=0.7,
                color=colour,
                label=label,
            )
    axes.set_xticks(
        range(len(values)), [f"{one:.0%}" if across == "noise" else one for one in values]
    )
    axes.set(ylim=(-0.02, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def comparison_figure(
    rows: list[dict[str, Any]], layout: int, tolerances: tuple[float, ...]
) -> Figure:
    """Hit rates by noise with `layout` sensors, and by sensors at the usual noise."""
    shown = sorted({tolerances[0], tolerances[-1]})
    figure = new_figure(0.6 + 2.4 * len(shown))
    panels = figure.subplots(len(shown), 2, sharey=True, squeeze=False)
    for (by_noise, by_sensors), within in zip(panels, shown, strict=True):
        key = f"within_{within:g}m"
        _draw(by_noise, [row for row in rows if row["sensors"] == layout], "noise", key)
        _draw(by_sensors, [row for row in rows if row["noise"] == USUAL_NOISE], "sensors", key)
        by_noise.set(title=f"Within {within:g} m, with {layout} sensors", xlabel="noise")
        by_sensors.set(title=f"Within {within:g} m, with {USUAL_NOISE:.0%} noise", xlabel="sensors")
    figure.legend(*panels[0, 1].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure
