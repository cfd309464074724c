"""Bringing a recorder's samples to the form of the simulated ones. NaN marks an unknown sample."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from karstwave.readers.records.arrivals import first_arrival

_PLATEAU = 3  # equal samples at a trace's extreme, which may show clipping
_STEEP = 4  # times the smallest step; a rounded crest is entered more gently than that
_MOSTLY_KNOWN = 0.95  # of a filter's window
_WINDOW = 5  # standard deviations on each side
_SPLINE_REACH = 12  # samples
_BEFORE_PICK = 0.8  # of the time to a picked arrival, as a wave starts before it shows
_FEWEST_QUIET = 4  # samples


def _is_rail(trace: np.ndarray, level: float) -> bool:
    flat, steps = trace == level, np.abs(np.diff(trace))
    return bool(
        (np.convolve(flat, np.ones(_PLATEAU)) == _PLATEAU).any()
        and abs(level - np.nanmean(trace)) > np.nanstd(trace) / 2
        and (steps[np.diff(flat)] > _STEEP * steps[steps > 0].min(initial=np.inf)).any()
    )


def without_clipping(traces: np.ndarray) -> np.ndarray:
    """`traces` (channel, sample), with NaN wherever one lies flat against its extreme."""
    traces = np.array(traces, float)
    for trace in traces:
        extremes = np.fmin.reduce(trace), np.fmax.reduce(trace)
        trace[np.isin(trace, [level for level in extremes if _is_rail(trace, level)])] = np.nan
    return traces


def bridged(trace: np.ndarray) -> np.ndarray:
    """`trace`, with straight lines across its gaps."""
    known = np.flatnonzero(np.isfinite(trace))
    return (
        np.interp(np.arange(len(trace)), known, trace[known])
        if len(known)
        else np.zeros_like(trace)
    )


def recorder_offset(trace: np.ndarray, quiet: int | None = None) -> float:
    """The mean of the `quiet` samples before the first arrival, which is picked if not given.

    With no such samples it is the mean of all, which is right only once the motion has died away.
    """
    if quiet is None:
        quiet = int(_BEFORE_PICK * first_arrival(trace))
    for part in (trace[: max(quiet, 0)], trace):
        if np.isfinite(part).sum() >= _FEWEST_QUIET:
            return float(np.nanmean(part))
    return 0.0


def from_geophone(
    velocity: np.ndarray,
    interval: float,
    natural_frequency: float = 0,
    damping: float = 0.7,
    offset: float | None = None,
) -> np.ndarray:
    """The ground's acceleration from one geophone's trace. `natural_frequency` (Hz) may be 0.

    A geophone is a damped oscillator, so with w its natural angular frequency, its output v obeys
    v' + 2 damping w v + w^2 integral(v) = acceleration. The recorder's `offset` is taken from v
    first; the default is `recorder_offset(velocity)`.
    """
    from scipy.integrate import cumulative_trapezoid
    from scipy.interpolate import CubicSpline

    natural = 2 * math.pi * natural_frequency
    output = bridged(velocity) - (recorder_offset(velocity) if offset is None else offset)
    time = np.arange(len(output)) * interval
    acceleration = (
        CubicSpline(time, output)(time, 1)
        + 2 * damping * natural * output
        + natural**2 * cumulative_trapezoid(output, time, initial=0)
    )
    return np.where(np.isnan(velocity), np.nan, acceleration)


def needed(count: int, start: float, interval: float, time: np.ndarray, sigma: float) -> slice:
    """The part of `count` samples that `resample` looks at, so that a long record costs no more."""
    reach = _WINDOW * sigma / interval + _SPLINE_REACH
    first, last = (time[[0, -1]] - start) / interval + [-reach, reach + 1]
    return slice(int(np.clip(first, 0, count)), int(np.clip(last, 0, count)))


def resample(
    trace: np.ndarray, start: float, interval: float, time: np.ndarray, sigma: float = 0
) -> np.ndarray:
    """`trace` at `time`, through a Gaussian low-pass whose window has a deviation of `sigma`.

    Its own samples are `interval` apart from `start`. All times are in s.
    """
    if not np.isfinite(trace).any():
        return np.full(len(time), np.nan)
    values, known = bridged(trace), np.isfinite(trace).astype(float)
    if sigma:
        values = gaussian_filter1d(values, sigma / interval, truncate=_WINDOW)
        known = gaussian_filter1d(known, sigma / interval, truncate=_WINDOW, mode="constant")
    position = ((time - start) / interval).round(6)
    share = np.interp(position, np.arange(len(trace)), known, left=0, right=0)
    resampled = map_coordinates(values, [position], order=5, mode="nearest")
    return np.where(share >= _MOSTLY_KNOWN, resampled, np.nan)


def band_limited_noise(
    traces: np.ndarray, share: float, width: float, random: np.random.Generator
) -> np.ndarray:
    """Noise for a record (channel, sample) with `share` of its RMS.

    It is white noise through a Gaussian low-pass, whose deviation is `width` samples.
    """
    margin = math.ceil(_WINDOW * width)
    white = random.standard_normal((len(traces), traces.shape[1] + 2 * margin))
    noise = gaussian_filter1d(white, width)[:, margin:-margin]
    return noise * share * np.sqrt((traces**2).mean() / (noise**2).mean())
