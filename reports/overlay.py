"""Simulated traces over recorded ones."""

import numpy as np
from matplotlib.figure import Figure

from karstwave.models.ground.overlay import Overlay
from karstwave.reports.page import INK, ORANGE, new_figure

_MOST_ROWS = 24


def overlay_figure(shown: Overlay, label: str) -> Figure:
    """Each pair of traces is scaled to the recorded one's peak. `label` names the simulation."""
    rows = np.arange(len(shown.distances))[:: -(-len(shown.distances) // _MOST_ROWS)]
    figure = new_figure(max(2.2 + 0.2 * len(rows), 3))
    axes = figure.subplots()
    time = 1000 * shown.interval * np.arange(shown.recorded.shape[1])
    peaks = np.abs(shown.recorded[rows]).max(axis=1, keepdims=True)
    levels = np.arange(len(rows))
    drawn = [
        axes.plot(time, levels + 0.7 * (traces[rows] / peaks).T, color=colour, lw=1)[0]
        for traces, colour in ((shown.recorded, INK), (shown.simulated, ORANGE))
    ]
    mixed = len(set(shown.components)) > 1
    names = [f"{shown.components[row]}, " * mixed + f"{shown.distances[row]:.4g} m" for row in rows]
    axes.set_yticks(levels, names)
    axes.set(xlabel="time (ms)", xlim=time[[0, -1]], ylim=(-1, len(rows)))
    figure.legend(drawn, ["recorded", label], loc="outside upper left", ncols=2)
    return figure
