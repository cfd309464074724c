"""The figures of a calibration's report."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, ScalarFormatter

from karstwave.features.dispersion import phase_shift_image
from karstwave.models.ground.modes import phase_speeds
from karstwave.pipelines.calibrate.fitting import Calibration
from karstwave.reports.page import BLUE, GREY, INK, ORANGE, new_figure

_MODES = 4


def _mark_speeds(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis."""
    axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    axis.set_major_formatter(ScalarFormatter())
    axis.set_minor_locator(NullLocator())


def dispersion_figure(found: Calibration) -> Figure:
    """The profile's Rayleigh modes, over the records' phase-shift image if they are a line's."""
    figure = new_figure(4.6)
    axes = figure.subplots()
    frequencies = np.linspace(*found.band, 80)
    curves = [phase_speeds(found.profile, frequencies, mode, step=1) for mode in range(_MODES)]
    slowest = found.profile.vs.min()
    speeds = np.geomspace(
        0.6 * slowest, np.clip(1.3 * found.profile.vs.max(), 3 * slowest, 8 * slowest), 200
    )
    if found.spectra:
        spectra = found.spectra.at(found.spectra.frequencies < 1.3 * found.band[1])
        image = phase_shift_image(spectra, speeds).T
        mesh = axes.pcolormesh(spectra.frequencies, speeds, image, cmap="Blues", vmin=0, vmax=1)
        figure.colorbar(mesh, label="coherence along the line", pad=0.01)
    axes.plot(frequencies, curves[0], color=ORANGE, lw=2, label="fundamental mode")
    for mode, curve in enumerate(curves[1:]):
        axes.plot(frequencies, curve, "--", color=ORANGE, label=None if mode else "higher modes")
    axes.set(
        xlabel="frequency (Hz)", ylabel="phase speed (m/s)", yscale="log", ylim=speeds[[0, -1]]
    )
    _mark_speeds(axes.yaxis)
    figure.legend(loc="outside upper left", ncols=2)
    return figure


def profile_figure(found: Calibration) -> Figure:
    """Shear speed with its 90% band, and the depths of water and rock with theirs."""
    figure = new_figure(4.6)
    axes = figure.subplots()
    estimate = found.estimate
    profile = found.profile
    bottom = 1.15 * max(estimate.depth, profile.top[-1])
    depths = np.linspace(0, bottom, 400)
    seen = depths[depths <= estimate.depth]
    axes.fill_betweenx(seen, *estimate.band(seen), color=ORANGE, alpha=0.3, lw=0, label="90% band")
    axes.plot(profile.vs[profile.layer_at(depths)], depths, color=INK, label="fitted")
    levels = {"water table": (estimate.water_table, BLUE), "rockhead": (estimate.rockhead, INK)}
    for name, (level, colour) in levels.items():
        if np.isfinite(level.value):
            axes.axhline(level.value, color=colour, ls="--", lw=1, label=name, clip_on=False)
            axes.axhspan(level.low, min(level.high, estimate.depth), color=colour, alpha=0.08, lw=0)
    axes.axhspan(estimate.depth, bottom, fc="none", ec=GREY, hatch="//", lw=0, label="not seen")
    axes.set(xlabel="shear-wave speed (m/s)", ylabel="depth (m)", ylim=(bottom, 0), xscale="log")
    axes.set_xlim(0.6 * profile.vs.min(), 1.6 * profile.vs.max())
    _mark_speeds(axes.xaxis)
    figure.legend(loc="outside right upper")
    return figure
