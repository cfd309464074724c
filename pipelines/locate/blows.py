"""From field records to the traces that the locator takes, and to its finding for each."""

from dataclasses import dataclass, replace

import numpy as np

from karstwave.errors import InputError
from karstwave.features.channels import Channels
from karstwave.features.low_passing import has_had_low_pass, is_smooth, low_passed
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.finding import Finding
from karstwave.models.cavity.waveform.locating import DEAD, ODD, locate
from karstwave.models.cavity.waveform.misreading import AS_SIMULATED, WOULD_FIT, Reading
from karstwave.readers.records.arrivals import centred, strengths
from karstwave.readers.records.grouping import doubt_from_silence
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Record

_OFF_THE_RING = 0.03  # of its radius; a trace is retimed for less than this
_LEAST_COVERED = 0.85  # of the time from the first arrival to the simulations' end
_FEWEST_A_CYCLE = 1.6  # samples in the highest frequency's cycle, which is all but empty
_BEFORE_ONSET = 0.8  # of the simulated first arrival's time, as real ground may be faster
_UNDECLARED = (
    "If it is from geophones, give their `natural_frequency` in a layout file, and `polarity = -1` "
    "if down is positive"
)
_TRIGGER_ERROR = 0.003  # s; a delay of less would fit with either sign
_HEARD = 0.5  # correlation with the other channels' fit, for a channel to be a sensor at all


@dataclass(frozen=True, eq=False)
class Blow:
    """One record, or a stack of them, at the simulations' times."""

    name: str
    record: Record  # the typical one, without its samples
    channels: Channels
    traces: np.ndarray  # (channel, sample), low-passed acceleration
    notes: tuple[str, ...]
    objection: str | None  # why it cannot be like the simulations, whatever its traces are
    hint: str | None  # the likely cause, should it turn out not to fit
    reading: Reading = AS_SIMULATED
    stacked: int = 1
    members: tuple["Blow", ...] = ()  # of a stack


def _objection(record: Record, atlas: Atlas) -> str | None:
    radius = atlas.case.sensors.radius
    end = atlas.time[-1]
    for sensor, size in zip(record.sensors, strengths(record.samples), strict=True):
        if (
            size
            and sensor.distance is not None
            and abs(sensor.distance / radius - 1) > _OFF_THE_RING
        ):
            advice = "; if the file's headers are wrong in that, give `azimuths` in a layout file"
            return (
                f"sensor {sensor.name} is {sensor.distance:.3g} m from the hammer, and the run's "
                f"ring is at {radius:g} m{advice * (record.placed_by == 'headers')}"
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


def _has_components(record: Record) -> bool:
    """Whether "vertical" channels are like their second or third neighbours, and not the next."""
    if any(sensor.component != "vertical" for sensor in record.sensors) or len(record.sensors) < 6:
        return False
    swing = centred(record.samples)
    swing /= np.linalg.norm(swing, axis=1, keepdims=True).clip(1e-300)
    nearest, *farther = (np.median((swing[gap:] * swing[:-gap]).sum(axis=1)) for gap in (1, 2, 3))
    return bool(nearest < _HEARD < max(farther))


def _hint(record: Record, channels: Channels, atlas: Atlas, sigma: float) -> str | None:
    """What looks amiss in how the record was read, and filtered with `sigma` (s)."""
    if _has_components(record):
        return (
            "Its channels seem to be several to a sensor: if so, give their `components` in a "
            "layout file"
        )
    simulated = np.abs(atlas.traces(None, channels))
    expected = float(atlas.time[simulated.max(axis=0).argmax()])
    if abs(record.loudest - expected) > max(atlas.period / 2, 0.2 * expected):
        return (
            f"Its strongest motion is at {record.loudest:.3g} s, and the simulations' at "
            f"{expected:.3g} s: if its times do not count from first contact, give `delay` in a "
            "layout file"
        )
    if (start := float(record.start.min())) > _TRIGGER_ERROR:
        return (
            f"It starts {start:.3g} s after first contact: if that is a pre-trigger, give "
            f"`delay = {-start:.3g}` in a layout file"
        )
    if sigma and is_smooth(record, sigma):
        return "It seems to have had the low-pass already: if so, give --prefiltered"
    return None


def quiet_until(atlas: Atlas) -> float:
    """The time (s) before which a record that fits holds only noise."""
    return _BEFORE_ONSET * atlas.onset


def condition(record: Record, layout: Layout, atlas: Atlas, prefiltered: bool) -> Blow:
    """The record as low-passed acceleration at the simulations' times."""
    sensors = atlas.case.sensors
    launch = atlas.case.source.launch_time
    channels = Channels(
        tuple(one.azimuth for one in record.sensors), tuple(one.component for one in record.sensors)
    )
    sigma = 0.0 if prefiltered else sensors.lowpass_sigma
    notes = record.notes
    if sigma and has_had_low_pass(record, sigma):
        sigma = 0.0
        notes += ("It was written by `solve`, and has had the low-pass already.",)
    objection = _objection(record, atlas)
    traces = np.full((len(channels), atlas.samples), np.nan)
    for row, sensor in enumerate(() if objection else record.sensors):
        # Waves reach a sensor that is a little too far out a little too late.
        time = launch + (atlas.time - launch) * (sensor.distance or sensors.radius) / sensors.radius
        traces[row] = low_passed(record, row, layout, time, sigma, quiet_until(atlas))
    hint = None if objection else _hint(record, channels, atlas, sigma)
    is_velocity = any(sensor.is_velocity for sensor in record.sensors)
    reading = Reading(is_velocity, layout.natural_frequency, layout.polarity)
    bare = replace(record, samples=record.samples[:, :0].copy())
    return Blow(record.name, bare, channels, traces, notes, objection, hint, reading)


def _doubt(blow: Blow, finding: Finding) -> str | None:
    """Why even spacing is in doubt, if the locator found channels that did not hear the blow."""
    record = blow.record
    if record.placed_by != "assumed" or finding.fitted is None:
        return None
    heard = set()
    for row, station in enumerate(record.stations):
        fault = finding.channel_notes.get(row)
        if fault == ODD:  # a reversed or badly planted sensor still follows the others
            others = np.equal(blow.channels.component, blow.channels.component[row])
            usual = np.nansum(finding.fitted[others], axis=0)
            own = centred(blow.traces[row])
            if abs(own @ usual) > _HEARD * np.linalg.norm(own) * np.linalg.norm(usual):
                heard.add(station)
        elif fault != DEAD:
            heard.add(station)
    stations = list(dict.fromkeys(record.stations))
    return doubt_from_silence(stations, set(stations) - heard)


def examine(blow: Blow, atlas: Atlas, prior: float, clearing: bool) -> Finding:
    """The locator's finding, with all the notes on how the blow was read.

    Raises InputError if it shows that the sensors' places are in doubt.
    """
    if blow.objection:
        return Finding(blow.channels, blow.traces, reason=blow.objection, notes=blow.notes)
    finding = locate(atlas, blow.traces, blow.channels, prior, clearing, blow.reading)
    if finding.fits and (doubt := _doubt(blow, finding)):
        raise InputError(f"{blow.name} {doubt}")
    by_fault: dict[str, list[str]] = {}
    for index, fault in finding.channel_notes.items():
        by_fault.setdefault(fault, []).append(blow.record.sensors[index].name)
    notes = [f"{fault}: {', '.join(names)}." for fault, names in by_fault.items()]
    reason = finding.reason
    if reason and finding.fitted is not None and not reason.startswith(WOULD_FIT):
        undeclared = _UNDECLARED * (not blow.reading.natural_frequency)
        reason = ". ".join(filter(None, [reason, blow.hint, undeclared]))
    return replace(finding, reason=reason, notes=(*blow.notes, *notes, *finding.notes))
