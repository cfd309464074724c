"""Making an atlas from a campaign's rings."""

import math

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from karstwave.errors import InputError
from karstwave.features.harmonics import patterns, to_harmonics
from karstwave.models.cavity.waveform.atlas import Atlas, bounds
from karstwave.models.cavity.waveform.kriging import Kriging
from karstwave.scenario.case import Case
from karstwave.scenario.reach import Reach
from karstwave.solver.solution import azimuths

MOST_CAVITIES = 160  # in the default reach, more would be closer together than mesh noise warrants
FEWEST_RING_SENSORS = 8

_HARMONICS = 16
_LONGEST = 0.4  # ring radii: where waves are longer, geometry decides how fast a signature changes
_LOST = 1e-4  # the share of the energy that each truncation may drop
_RUN_ON = 0.25  # periods over which a trace fades out past the record's end
_MOST_CYCLES = 60  # of the highest frequency, in a record
_STEPS_A_CYCLE = 32
_NODES_A_LENGTH, _MOST_NODES = np.array([5, 10, 2]), np.array([28, 28, 8])
_LEFT_OUT_GAP = 2  # leaving a cavity out doubles the gap, and with it the error


def spread_evenly(cavities: np.ndarray, most: int = MOST_CAVITIES) -> np.ndarray:
    """The indices of at most `most` of `cavities` (cavity, 3), each the farthest from the rest."""
    chosen, distance = [0], np.full(len(cavities), np.inf)
    while len(chosen) < min(most, len(cavities)):
        distance = np.minimum(distance, np.linalg.norm(cavities - cavities[chosen[-1]], axis=1))
        if not distance.any():
            break
        chosen.append(int(distance.argmax()))
    return np.sort(chosen)


def _enough(energy: np.ndarray, lost: float = _LOST) -> int:
    """How many of the first items hold all but `lost` of the `energy`."""
    return min(int(np.searchsorted(energy.cumsum(), (1 - lost) * energy.sum())) + 1, len(energy))


def _levelled(traces: np.ndarray) -> np.ndarray:
    """`traces` (case, ..., time) as rows, scaled so that each case has the same energy."""
    size = np.linalg.norm(traces.reshape(len(traces), -1), axis=1).clip(1e-30)
    return (traces.T / size).T.reshape(-1, traces.shape[-1])


def _run_on(traces: np.ndarray, fade: float) -> np.ndarray:
    """`traces`, continued by reflection in their last point, and faded over `fade` samples."""
    extra = math.ceil(4 * fade)
    ends = [(0, 0)] * (traces.ndim - 1) + [(0, extra)]
    beyond = np.arange(1 - traces.shape[-1], extra + 1).clip(0)
    return np.pad(traces, ends, "reflect", reflect_type="odd") * np.exp(-((beyond / fade) ** 2))


def _period(intact: np.ndarray, interval: float) -> float:
    power = (np.abs(np.fft.rfft(intact)) ** 2).sum(axis=0)
    return float(power.sum() / (power @ np.fft.rfftfreq(intact.shape[-1], interval)))


def _check_servable(case: Case, intact: np.ndarray) -> None:
    if case.sensors.count < FEWEST_RING_SENSORS:
        raise InputError(
            f"a ring of {case.sensors.count} sensors is too coarse to interpolate in azimuth; "
            f"raise sensors.count to {FEWEST_RING_SENSORS} or more"
        )
    arrival = case.source.launch_time + case.sensors.radius / case.soil.s_speed
    if case.sensors.duration < arrival or not intact.any():
        raise InputError(
            f"the record ends before the shear wave reaches the ring, at {arrival:.3g} s; "
            "raise sensors.duration"
        )


def _interpolate(
    cavities: np.ndarray,
    spectra: np.ndarray,
    nodes: np.ndarray,
    frequency: np.ndarray,
    case: Case,
    length: float,
) -> tuple[np.ndarray, float]:
    """`spectra` (cavity, component, harmonic, frequency) at `nodes`, and their typical error."""
    # A cavity on -x is one on +x, turned half round. Those near the hammer inform both sides.
    near, count = (cavities[:, 0] > 0) & (cavities[:, 0] <= 1.1 * length), spectra.shape[2]
    known = np.vstack([cavities, cavities[near] * [-1, 1, 1]])
    spectra = np.concatenate([spectra, spectra[near] * (-1.0) ** np.arange(count)[:, None]])
    angles = (np.arange(count) + 0.5) * np.pi / count
    heard = np.einsum("ach,kchf->akcf", patterns(angles, count), spectra)
    size = np.sqrt((np.abs(heard) ** 2).sum(axis=(0, 2, 3)))
    krige = Kriging(known, size, nodes, case, length)
    results = [krige(sensor, angle, frequency) for angle, sensor in zip(angles, heard, strict=True)]
    predicted, left_out = (np.stack(part, axis=1) for part in zip(*results, strict=True))
    shares = np.sqrt((np.abs(left_out) ** 2).sum(axis=(1, 2, 3))) / size
    error = np.median(shares[: len(cavities)]) / _LEFT_OUT_GAP
    return to_harmonics(predicted, angles, count), float(error)


def _chebyshev_series(values: np.ndarray, counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The degrees and coefficients of the terms that matter, from values at Chebyshev nodes."""
    series = values.reshape(*counts, *values.shape[1:])
    for axis, count in enumerate(counts):
        analysis = np.linalg.inv(chebvander(chebpts1(count), count - 1))
        series = np.moveaxis(np.tensordot(analysis, series, (1, axis)), 0, axis)
    series = series.reshape(values.shape)
    energy = (series**2).sum(axis=(1, 2, 3))
    order = energy.argsort()[::-1]
    kept = order[: _enough(energy[order], 2 * _LOST)]
    return np.column_stack(np.unravel_index(kept, counts)), series[kept]


def _span(signatures: np.ndarray, intact: np.ndarray, period: int) -> tuple[int, int]:
    """The samples before any wave has arrived, and those until a `period` after all have passed."""
    energy = (_levelled(signatures) ** 2).sum(axis=0) / len(signatures)
    energy += (_levelled(intact[None]) ** 2).sum(axis=0)
    quiet = int(np.searchsorted(energy.cumsum(), _LOST / 10 * energy.sum()))
    return quiet, min(_enough(energy, 10 * _LOST) + period, len(energy))


def _main_shapes(signatures: np.ndarray, intact: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span these spectra, each with its real and imaginary parts in turn."""
    # Intact ground must be matched most closely, so it counts for as much as all the cavities.
    rows = np.vstack([_levelled(signatures), _levelled(intact[None]) * math.sqrt(len(signatures))])
    _, strength, axes = np.linalg.svd(rows.view(float), full_matrices=False)
    return np.ascontiguousarray(axes[: _enough(strength**2, _LOST / 4)])


def _nodes(reach: Reach, length: float) -> np.ndarray:
    """Chebyshev nodes (offset, cover, diameter, 3) that span the reach."""
    low, high = bounds(reach, length)
    counts = np.minimum(3 + np.round(_NODES_A_LENGTH * (high - low) / length), _MOST_NODES)
    grid = np.stack(np.meshgrid(*map(chebpts1, counts.astype(int)), indexing="ij"), axis=-1)
    return (low + high + grid * (high - low)) / 2


def chart(
    case: Case,
    intact: np.ndarray,
    rings: np.ndarray,
    cavities: np.ndarray,
    reach: Reach | None = None,
) -> Atlas:
    """The atlas of `rings` (cavity, sensor, component, time), and of the `intact` ring.

    `cavities` (cavity, 3) holds their offsets, covers and diameters, and may be scattered. Give
    `reach` if they are only some of the campaign's. Raises InputError if the rings cannot serve.
    """
    _check_servable(case, intact)
    reach, chosen = reach or Reach.of(cavities), spread_evenly(cavities)
    interval, count = case.sensors.interval, min(_HARMONICS, case.sensors.count // 2 + 1)
    # Most of a ring's mesh noise is in the intact ring too, so it cancels in the signature.
    signatures = to_harmonics(rings[chosen] - intact, np.radians(azimuths(case.sensors)), count)
    mean = intact.mean(axis=0, dtype=float) * [[1], [0], [1]]
    period = _period(mean, interval)
    length = min(case.soil.s_speed * period, _LONGEST * case.sensors.radius)

    quiet, samples = _span(signatures, mean, math.ceil(period / interval))
    signatures, mean = (
        _run_on(traces[..., :samples], _RUN_ON * period / interval) for traces in (signatures, mean)
    )
    total, spectra = mean.shape[-1], np.fft.rfft(signatures)
    bins = _enough((np.abs(_levelled(spectra)) ** 2).sum(axis=0), 2 * _LOST)
    frequency = np.fft.rfftfreq(total, interval)[:bins]
    if frequency[-1] * samples * interval > _MOST_CYCLES:
        raise InputError(
            f"the traces hold over {_MOST_CYCLES} cycles, which is too many to match; "
            "lower sensors.lowpass or sensors.duration"
        )
    spectra, mean = spectra[..., :bins], np.fft.rfft(mean)[:, :bins].copy()

    axes, nodes, steps = _main_shapes(spectra, mean), _nodes(reach, length), _STEPS_A_CYCLE * bins
    values, error = _interpolate(
        cavities[chosen], spectra, nodes.reshape(-1, 3), frequency, case, length
    )
    weights = np.ascontiguousarray(values).view(float) @ axes.T
    degrees, series = _chebyshev_series(weights, nodes.shape[:3])
    return Atlas(
        case=case,
        reach=reach,
        samples=samples,
        band=float(frequency[-1]),
        period=period,
        onset=quiet * interval,
        length=length,
        error=error,
        shapes=np.fft.irfft(axes.view(complex), steps) * steps / total,
        step=total * interval / steps,
        intact=mean.view(float) @ axes.T,
        degrees=degrees,
        series=np.ascontiguousarray(series.swapaxes(0, 1), np.float32),
    )
