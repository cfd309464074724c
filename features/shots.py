"""Shots on a line of geophones: cut to their waves, and stacked where they are repeated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from karstwave.errors import InputError
from karstwave.features.conditioning import bridged, without_clipping

FEWEST_CHANNELS = 6
NEAREST = 2.0  # m; a blow is no point force to a nearer geophone
FARTHEST = 150.0  # m
MOST_CHANNELS = 3000  # of all gathers

_LEAD = 0.03  # s kept before the first arrival
_LONGEST = 3.0  # s
_NOISE_SEGMENT = 0.125  # s
_QUIET = 0.2  # the share of a record's segments that is taken to hold only noise
_LEAST_CORRELATION = 0.5  # of a repeated blow with the strongest
NOISE_FREQUENCIES = np.arange(0.0, 161, 4)  # Hz


@dataclass(frozen=True, eq=False)
class Shot:
    """One blow, heard by vertical sensors in a line through it. Any one unit of motion will do."""

    name: str
    traces: np.ndarray  # (channel, sample); NaN where a sample is unknown
    offsets: np.ndarray  # (channel,), m from the blow; the sign tells the two sides apart
    interval: float  # s


@dataclass(frozen=True, eq=False)
class Gather:
    """The usable channels of a shot, or of repeated ones, from just before the waves to after."""

    names: tuple[str, ...]  # of the shots in it
    traces: np.ndarray  # (channel, sample), nearest first
    offsets: np.ndarray  # (channel,), m
    interval: float  # s
    noise: np.ndarray  # (channel, NOISE_FREQUENCIES): power spectral density, unit^2 s

    @property
    def title(self) -> str:
        more = f" and {len(self.names) - 1} more" if self.names[1:] else ""
        return f"{self.names[0]}{more} ({self.offsets[0]:.4g} to {self.offsets[-1]:.4g} m)"

    @property
    def distances(self) -> np.ndarray:
        return np.abs(self.offsets)

    @property
    def time(self) -> np.ndarray:
        """s from its first sample."""
        return np.arange(self.traces.shape[1]) * self.interval

    def laplace(self, s: np.ndarray) -> np.ndarray:
        """The traces' Laplace transforms (frequency, channel)."""
        return np.exp(-np.outer(s, self.time)) @ self.traces.T * self.interval

    def noise_power(self, s: np.ndarray) -> np.ndarray:
        """The variance that noise gives `laplace`."""
        density = [np.interp(s.imag / (2 * np.pi), NOISE_FREQUENCIES, row) for row in self.noise]
        return np.transpose(density) * np.exp(-2 * s[0].real * self.time).sum() * self.interval


def _noise_density(traces: np.ndarray, interval: float) -> np.ndarray:
    """From the quietest segments, as a record need not have a pre-trigger."""
    length = min(round(_NOISE_SEGMENT / interval), traces.shape[1] // 3)
    window = np.hanning(length)
    segments = sliding_window_view(traces, length, axis=1)[:, :: max(length // 4, 1)]
    waves = np.exp(-2j * np.pi * np.outer(np.arange(length) * interval, NOISE_FREQUENCIES))
    power = np.abs((segments * window) @ waves) ** 2 * interval / (window @ window)
    # The power of Gaussian noise is exponentially distributed.
    return np.quantile(power, _QUIET, axis=1) / -np.log1p(-_QUIET)


def _passage(traces: np.ndarray, distances: np.ndarray, interval: float) -> tuple[int, np.ndarray]:
    """The sample of the first arrival, and that at which the strongest waves pass each channel."""
    power = uniform_filter1d(traces**2, max(round(0.02 / interval), 1))
    near = power[:3].sum(axis=0)
    peak = int(np.median(power[:3], axis=0).argmax())  # a glitch on one channel is no blow
    quiet = max(1e-3 * near[peak], 10 * np.quantile(near, _QUIET))
    loud = np.flatnonzero(near[: peak + 1] > min(quiet, near[peak] / 4))
    # The blow follows the last long silence, as a footstep may come before it.
    silences = np.flatnonzero(np.diff(loud) * interval > 0.05)
    first = int(loud[silences[-1] + 1 if len(silences) else 0])
    peaks = first + power[:, first : first + round(_LONGEST / interval)].argmax(axis=1)
    return first, first + distances * np.quantile((peaks - first) / distances, 0.6)


def _runs_inward(traces: np.ndarray) -> bool:
    """Whether channels that should be ever farther peak ever earlier, by Kendall's tau."""
    peaks = np.abs(traces).argmax(axis=1)
    earlier = np.sign(peaks[:, None] - peaks)[np.triu_indices(len(peaks), 1)]
    return bool(earlier.mean() > 0.7)


def _sides(shot: Shot) -> list[Shot]:
    """A shot within its line, as one on each side. Their ground, and an error of place, differ."""
    halves = [half for half in (shot.offsets < 0, shot.offsets >= 0) if half.any()]
    if min(np.count_nonzero(half & (np.abs(shot.offsets) >= NEAREST)) for half in halves) < 8:
        return [shot]
    return [replace(shot, traces=shot.traces[half], offsets=shot.offsets[half]) for half in halves]


def _cut(shot: Shot) -> tuple[Gather, list[str]]:
    """The shot's waves, and notes on the channels left out. Raises InputError if too few remain."""
    order = np.abs(shot.offsets).argsort(kind="stable")
    offsets = np.asarray(shot.offsets, float)[order].round(2)
    recorded = without_clipping(shot.traces[order])
    traces = np.apply_along_axis(bridged, 1, recorded)
    traces -= np.median(traces, axis=1, keepdims=True)
    faults = {
        f"nearer than {NEAREST:g} m": np.abs(offsets) < NEAREST,
        f"beyond {FARTHEST:g} m": np.abs(offsets) > FARTHEST,
        "dead": ~traces.any(axis=1),
    }

    def usable() -> np.ndarray:
        kept = ~np.any(list(faults.values()), axis=0)
        if len(np.unique(np.abs(offsets[kept]))) < FEWEST_CHANNELS:
            causes = ", ".join(f"{at.sum()} are {why}" for why, at in faults.items() if at.any())
            raise InputError(
                f"{shot.name} has {kept.sum()} usable channels{f' ({causes})' if causes else ''}, "
                f"and a line needs {FEWEST_CHANNELS} at different distances"
            )
        return kept

    kept = usable()
    if _runs_inward(traces[kept]):
        raise InputError(
            f"{shot.name} has waves that run towards the blow, as if its distances were in reverse "
            "order (a layout's [[shot]] table places a blow at the line's other end)"
        )
    first, peaks = _passage(traces[kept], np.abs(offsets[kept]), shot.interval)
    lead = round(_LEAD / shot.interval)
    length = min(1.5 * (peaks[-1] - first) + 0.2 / shot.interval, _LONGEST / shot.interval)
    window = slice(max(first - lead, 0), first + round(length))
    passed = np.zeros(len(offsets))
    passed[kept] = first + 1.1 * (peaks - first) + lead
    faults["cut off by the record's end"] = passed > traces.shape[1]
    faults["clipped or incomplete"] = kept & (np.isnan(recorded[:, window]).mean(axis=1) > 0.01)
    kept = usable()

    waves = traces[kept, window].copy()
    rise = max(first - window.start - lead // 3, 0)
    waves[:, :rise] *= np.hanning(2 * rise)[:rise]
    waves = np.pad(waves, [(0, 0), (max(lead - first, 0), 0)])
    around = round(_LONGEST / shot.interval)
    noise = _noise_density(traces[kept, max(first - around, 0) : first + around], shot.interval)
    notes = [
        f"{shot.name}: left out the channels at {', '.join(f'{x:g}' for x in offsets[at])} m, "
        f"as they are {why}."
        for why, at in faults.items()
        if at.any()
    ]
    return Gather((shot.name,), waves, offsets[kept], shot.interval, noise), notes


def _added(total: Gather, other: Gather) -> Gather | None:
    """The sum at the best lag, or None if `other` is no repeat of the blows in `total`."""
    if total.interval != other.interval or not np.array_equal(total.offsets, other.offsets):
        return None
    count = total.traces.shape[1]
    size = count + other.traces.shape[1]
    spectra = np.fft.rfft(other.traces, size)
    correlation = np.fft.irfft((np.fft.rfft(total.traces, size) * spectra.conj()).sum(axis=0), size)
    sizes = np.linalg.norm(total.traces) * np.linalg.norm(other.traces)
    if correlation.max() < _LEAST_CORRELATION * sizes:
        return None
    moved = np.roll(np.fft.irfft(spectra, size), correlation.argmax(), axis=1)[:, :count]
    return replace(
        total,
        names=total.names + other.names,
        traces=total.traces + moved,
        noise=total.noise + other.noise,
    )


def _stacked(gathers: Sequence[Gather]) -> list[Gather]:
    """Sum the blows that share their offsets. The ground is linear, so their pulses may differ."""
    stacks: list[Gather] = []
    for gather in gathers:
        for index, total in enumerate(stacks):
            if summed := _added(total, gather):
                stacks[index] = summed
                break
        else:
            stacks.append(gather)
    return stacks


def gathers_of(shots: Sequence[Shot]) -> tuple[list[Gather], list[str]]:
    """The usable gathers, and notes on what was left out. Raises InputError if there is none."""
    gathers = []
    notes = []
    faults = []
    for side in (side for shot in shots for side in _sides(shot)):
        try:
            gather, on_channels = _cut(side)
        except InputError as error:
            faults.append(str(error))
        else:
            gathers.append(gather)
            notes += on_channels
    if not gathers:
        raise InputError(faults[0] if faults else "there are no shots")
    gathers = _stacked(gathers)
    if (count := sum(len(gather.offsets) for gather in gathers)) > MOST_CHANNELS:
        raise InputError(
            f"the shots have {count:,} channels, not counting repeated blows, and the limit is "
            f"{MOST_CHANNELS:,}; calibrate each stretch of the line by itself"
        )
    return gathers, [*notes, *(f"{fault}, so it was left out." for fault in faults)]
