"""A record's channels as the low-passed accelerations that the solver's recorder keeps."""

import numpy as np

from karstwave.features.conditioning import (
    bridged,
    from_geophone,
    needed,
    recorder_offset,
    resample,
    without_clipping,
)
from karstwave.readers.records.arrivals import strengths
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Record

_STOP_BAND = 2.5  # radians of the low-pass's window
_SMOOTH = 1e-3  # of the energy
_LONGEST_QUIET = 1.0  # s of a pre-trigger that give the recorder's offset, which drifts


def is_smooth(record: Record, sigma: float) -> bool:
    """Whether all but nothing is left of a record where a low-pass of `sigma` (s) stops waves."""
    filled = bridged(record.samples[strengths(record.samples).argmax()])
    power = np.abs(np.fft.rfft((filled - filled.mean()) * np.hanning(len(filled)))) ** 2
    radians = 2 * np.pi * np.fft.rfftfreq(len(filled), record.interval) * sigma
    return bool(power[radians > _STOP_BAND].sum() < _SMOOTH * power.sum())


def has_had_low_pass(record: Record, sigma: float) -> bool:
    """Whether `solve` wrote the record, with a low-pass like that of `sigma` (s)."""
    return record.simulated and is_smooth(record, sigma)


def low_passed(
    record: Record, row: int, layout: Layout, time: np.ndarray, sigma: float, quiet_until: float
) -> np.ndarray:
    """One channel's acceleration at `time`, with NaN where it is clipped or missing.

    `sigma` is the deviation of the low-pass's window, and no wave arrives before `quiet_until`.
    All times are in s from first contact.
    """
    part = needed(record.samples.shape[1], record.start[row], record.interval, time, sigma)
    if part.stop - part.start < 3:
        return np.full(len(time), np.nan)
    [trace] = without_clipping(record.samples[row : row + 1, part])
    if record.sensors[row].is_velocity:
        quiet = (quiet_until - record.start[row]) / record.interval
        first = max(0, int(quiet - _LONGEST_QUIET / record.interval))
        offset = recorder_offset(record.samples[row, first:], int(quiet) - first)
        response = layout.natural_frequency, layout.damping
        trace = from_geophone(trace, record.interval, *response, offset)
    start = record.start[row] + part.start * record.interval
    return resample(trace, start, record.interval, time, sigma)
