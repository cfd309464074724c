"""From field records to the traces that the locator takes, and to its finding for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from karstwave.errors import InputError
from karstwave.features.channels import Channels
from karstwave.features.conditioning import (
    bridged,
    from_geophone,
    needed,
    resample,
    without_clipping,
)
from karstwave.features.stacking import stack
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.finding import Finding
from karstwave.models.cavity.waveform.locating import locate
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Record

_OFF_THE_RING = 0.03  # of its radius; a trace is retimed for less than this
_LEAST_COVERED = 0.85  # of the time from the first arrival to the simulations' end
_FEWEST_A_CYCLE = 1.6  # samples in the highest frequency's cycle, which is all but empty
_STOP_BAND, _SMOOTH = 2.5, 1e-3  # radians of the low-pass's window, and a share of the energy


@dataclass(frozen=True, eq=False)
class Blow:
    """One record, or a stack of them, at the simulations' times."""

    name: str
    names: tuple[str, ...]  # of the channels
    channels: Channels
    traces: np.ndarray  # (channel, sample), low-passed acceleration
    notes: tuple[str, ...]
    objection: str | None  # why it cannot be like the simulations, whatever its traces are
    hint: str | None  # the likely cause, should it turn out not to fit
    stacked: int = 1


def _objection(record: Record, atlas: Atlas) -> str | None:
    radius, end = atlas.case.sensors.radius, atlas.time[-1]
    for sensor in record.sensors:
        if sensor.distance is not None and abs(sensor.distance / radius - 1) > _OFF_THE_RING:
            return (
                f"sensor {sensor.name} is {sensor.distance:.3g} m from the hammer, and the run's "
                f"ring is at {radius:g} m"
            )
    start = float(record.start.min())
    if min(record.end, end) - max(start, atlas.onset) < _LEAST_COVERED * (end - atlas.onset):
        return (
            f"it runs from {start:.6g} s to {record.end:.6g} s, and the simulated waves pass from "
            f"{atlas.onset:.3g} s to {end:.3g} s after first contact; if its times count from "
            "something else, give `delay` in a layout file"
        )
    if record.interval * atlas.band * _FEWEST_A_CYCLE > 1:
        return (
            f"it is sampled at {1 / record.interval:.3g} Hz, too slowly for waves of up to "
            f"{atlas.band:.0f} Hz"
        )
    return None


def _is_smooth(trace: np.ndarray, interval: float, sigma: float) -> bool:
    """Whether `trace` has all but nothing left where a low-pass of `sigma` (s) lets nothing by."""
    filled = bridged(trace)
    power = np.abs(np.fft.rfft((filled - filled.mean()) * np.hanning(len(filled)))) ** 2
    radians = 2 * np.pi * np.fft.rfftfreq(len(filled), interval) * sigma
    return bool(power[radians > _STOP_BAND].sum() < _SMOOTH * power.sum())


def _hint(record: Record, channels: Channels, atlas: Atlas, sigma: float) -> str | None:
    """What looks amiss in how the record was read, and filtered with `sigma` (s)."""
    simulated = np.abs(atlas.traces(None, channels))
    expected = float(atlas.time[simulated.max(axis=0).argmax()])
    if abs(record.loudest - expected) > max(atlas.period / 2, 0.2 * expected):
        return (
            f"Its strongest motion is at {record.loudest:.3g} s, and the simulations' at "
            f"{expected:.3g} s: if its times do not count from first contact, give `delay` in a "
            "layout file"
        )
    if sigma and _is_smooth(record.samples[0], record.interval, sigma):
        return "It seems to have had the low-pass already: if so, give --prefiltered"
    return None


def condition(record: Record, layout: Layout, atlas: Atlas, prefiltered: bool) -> Blow:
    sensors, launch = atlas.case.sensors, atlas.case.source.launch_time
    channels = Channels(
        tuple(one.azimuth for one in record.sensors), tuple(one.component for one in record.sensors)
    )
    sigma = 0.0 if prefiltered else sensors.lowpass_sigma
    objection = _objection(record, atlas)
    traces = np.full((len(channels), atlas.samples), np.nan)
    for row, sensor in enumerate(() if objection else record.sensors):
        # Waves reach a sensor that is a little too far out a little too late.
        time = launch + (atlas.time - launch) * (sensor.distance or sensors.radius) / sensors.radius
        part = needed(record.samples.shape[1], record.start[row], record.interval, time, sigma)
        if part.stop - part.start < 3:
            continue
        [trace] = without_clipping(record.samples[row : row + 1, part])
        if sensor.is_velocity:
            trace = from_geophone(trace, record.interval, layout.natural_frequency, layout.damping)
        start = record.start[row] + part.start * record.interval
        traces[row] = resample(trace, start, record.interval, time, sigma)
    hint = None if objection else _hint(record, channels, atlas, sigma)
    names = tuple(sensor.name for sensor in record.sensors)
    return Blow(record.name, names, channels, traces, record.notes, objection, hint)


def stacked(blows: Sequence[Blow], atlas: Atlas) -> Blow:
    """Repeated blows as one. Raises InputError if their channels differ."""
    first, notes = blows[0], [note for blow in blows for note in blow.notes]
    for blow in blows:
        if blow.channels != first.channels:
            raise InputError(
                f"{blow.name} and {first.name} have different sensors ({len(blow.channels)} and "
                f"{len(first.channels)} channels), so they cannot be stacked"
            )
    name = first.name + (f" and {len(blows) - 1} more" if blows[1:] else "")
    usable = [blow for blow in blows if not blow.objection]
    notes += [f"{one.name} was not stacked: {one.objection}." for one in blows if one.objection]
    if len(blows) == 1 or not usable:
        return replace(first, name=name)
    traces, lags, used = stack(np.array([blow.traces for blow in usable]))
    notes += [
        f"{blow.name} was not stacked, as it is unlike the other blows."
        for blow, is_used in zip(usable, used, strict=True)
        if not is_used
    ]
    moved = 1000 * np.abs(lags[used]).max() * atlas.case.sensors.interval
    notes.append(f"{used.sum()} blows were stacked, after moving them by up to {moved:.1f} ms.")
    typical = usable[used.argmax()]
    return replace(
        typical,
        name=name,
        traces=traces,
        notes=tuple(dict.fromkeys(notes)),
        stacked=int(used.sum()),
    )


def examine(blow: Blow, atlas: Atlas, prior: float, clearing: bool) -> Finding:
    """The locator's finding, with all the notes on how the blow was read."""
    if blow.objection:
        return Finding(blow.channels, blow.traces, reason=blow.objection, notes=blow.notes)
    finding = locate(atlas, blow.traces, blow.channels, prior, clearing)
    by_fault: dict[str, list[str]] = {}
    for index, fault in finding.channel_notes.items():
        by_fault.setdefault(fault, []).append(blow.names[index])
    notes = [f"{fault}: {', '.join(names)}." for fault, names in by_fault.items()]
    reason = finding.reason and ". ".join(filter(None, [finding.reason, blow.hint]))
    return replace(finding, reason=reason, notes=(*blow.notes, *notes, *finding.notes))
