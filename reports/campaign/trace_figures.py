"""Figures of the traces and their picks."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure

from karstwave.features.picks import pick
from karstwave.reports.page import BLUE, GREY, INK, ORANGE, new_figure
from karstwave.solver.solution import Solution


def picks_figure(ring: xr.Dataset, intact: np.ndarray, count: int) -> Figure:
    """One cavity's radial traces at `count` sensors, over the `intact` radial trace."""
    figure, time = new_figure(4.2), ring.time.values
    chosen = ring.isel(sensor=slice(None, None, ring.sizes["sensor"] // count)).isel(
        sensor=slice(6)
    )
    panels = figure.subplots(
        2, (chosen.sizes["sensor"] + 1) // 2, sharex=True, sharey=True, squeeze=False
    )
    traces = chosen.acceleration.sel(component="radial").values
    for axes in panels.flat[len(traces) :]:
        axes.set_visible(False)
    for axes, azimuth, trace in zip(panels.flat, chosen.azimuth.values, traces, strict=False):
        axes.plot(1000 * time, intact, color=GREY, label="intact ground")
        axes.plot(1000 * time, trace, color=INK, label="with the cavity")
        trough, trough_time, peak, peak_time = pick(trace, time)
        axes.plot(1000 * trough_time, trough, "v", color=BLUE, label="first trough")
        axes.plot(1000 * peak_time, peak, "^", color=ORANGE, label="second peak")
        axes.set_title(f"Sensor at {azimuth:g}°")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    figure.supxlabel("time (ms)", size=10)
    figure.supylabel("radial acceleration (m/s²)", size=10)
    return figure


def depth_figure(column: xr.Dataset, intact: np.ndarray, until: float) -> Figure:
    """Sensor 0's radial trace for cavities that differ only in cover, up to `until` (s)."""
    figure, time = new_figure(3.8), column.time.values
    whole, change = figure.subplots(1, 2, sharex=True)
    traces = column.acceleration.sel(component="radial").isel(sensor=0).values
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(traces)))
    shown = (time >= 0.3 * min(until, time[-1])) & (time <= until)
    whole.plot(1000 * time[shown], intact[shown], color=GREY, ls="--", label="intact")
    for cover, trace, colour in zip(column.cover.values, traces, colours, strict=True):
        whole.plot(1000 * time[shown], trace[shown], color=colour, label=f"{cover:g} m")
        whole.plot(
            1000 * pick(trace, time)[3],
            pick(trace, time)[2],
            "^",
            color=colour,
            mec=INK,
            mew=0.5,
            zorder=3,
        )
        change.plot(1000 * time[shown], (trace - intact)[shown], color=colour)
    whole.set(
        title="Traces, with their second peaks",
        xlabel="time (ms)",
        ylabel="radial acceleration (m/s²)",
    )
    change.set(title="The same, minus intact ground", xlabel="time (ms)")
    figure.legend(title="cover", loc="outside right center")
    return figure


def ray_figure(picked: np.ndarray, ray: np.ndarray, cover: np.ndarray) -> Figure:
    figure = new_figure(3.6)
    axes = figure.subplots()
    dots = axes.scatter(1000 * ray, 1000 * picked, c=cover, s=5, linewidths=0)
    axes.axline((1000 * ray.min(),) * 2, slope=1, color=INK, lw=0.8, label="picked = ray theory")
    axes.set(xlabel="reflection time by ray theory (ms)", ylabel="picked second peak (ms)")
    axes.legend(loc="lower right")
    figure.colorbar(dots, label="cover (m)", pad=0.01)
    return figure


def rings_figure(radii: list[float], intact: Solution, hollow: Solution) -> Figure:
    """Sensor 0's radial trace at each of `radii` (m), with a cavity and without."""
    figure = new_figure(2.8)
    panels = figure.subplots(1, len(radii), sharey=True)
    for axes, index in zip(panels, np.argsort(radii), strict=True):
        axes.plot(1000 * intact.time, intact.rings[index][0, 0], color=GREY, label="intact ground")
        axes.plot(1000 * hollow.time, hollow.rings[index][0, 0], color=INK, label="with the cavity")
        axes.set(title=f"{radii[index]:g} m", xlabel="time (ms)")
    panels[0].set_ylabel("radial acceleration (m/s²)")
    panels[-1].legend()
    return figure
