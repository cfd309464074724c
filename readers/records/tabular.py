"""Records as CSV, text or workbooks: a row for each sample, and a column for each channel."""

import re
from pathlib import Path

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.names import key_of
from karstwave.readers.records.layout import SECONDS, Layout
from karstwave.readers.records.record import Traces, check_size, one_interval, side_by_side
from karstwave.readers.tables import Column, Table, read_tables

_TIME = "time", "t", "times", "seconds", "elapsed time", "时间"
_SLOWEST = 0.1  # s between samples; a longer step must be in another unit
_RATE = re.compile(
    r"(?:sampl\w*|measurement)[ _](?:rate|frequency)\s*[(\[]?(k?hz)?[)\]]?[\s:=]+"
    r"(\d+(?:\.\d+)?)(?![,.\d])\s*(k?hz)?",
    re.IGNORECASE,
)


def _stated_rate(table: Table) -> float | None:
    """The sampling rate (Hz) that the lines above the header give."""
    for before, number, after in _RATE.findall("\n".join(table.preamble)):
        if (unit := (before or after).lower()) and float(number):
            return float(number) * (1000 if unit == "khz" else 1)
    return None


def _rises(column: Column) -> bool:
    """Whether the column is a clock or a counter, as no sensor's trace could be."""
    if column.kind != "number":
        return False
    values = column.numbers(allow_missing=True)
    steps = np.diff(values[np.isfinite(values)])
    return (
        bool(steps.any())
        and max((steps >= 0).mean(), (steps <= 0).mean()) > 0.99
        and (steps != 0).mean() > 0.02
    )


def _counts_rows(column: Column) -> bool:
    return column.kind == "number" and bool((np.diff(column.numbers(True)) == 1).all())


def _time_column(table: Table) -> Column | None:
    named = (one for one in table.columns if key_of(one.name) in map(key_of, _TIME))
    if column := next((one for one in named if _rises(one) or one is table.columns[0]), None):
        return column if column.kind == "number" else None
    leading = [one for one in table.columns if one.kind == "number"][:2]
    if len(leading) == 2 and _counts_rows(leading[0]) and _rises(leading[1]):
        return leading[1]
    return leading[0] if leading and _rises(leading[0]) else None


def _times(column: Column, layout: Layout) -> tuple[np.ndarray, float, float]:
    """The order of the rows in time, the first time and the interval, in s."""
    unit = (layout.time_unit or column.unit or "s").casefold()
    if unit not in SECONDS:
        raise InputError(f"{column.source}: time is in {column.unit}; use s, ms or us")
    order = column.numbers().argsort(kind="stable")
    time = column.numbers()[order] * SECONDS[unit]
    steps, interval = np.diff(time), np.ptp(time) / (len(time) - 1)
    if (uneven := np.abs(steps - interval) >= 0.55 * interval).any():
        index = int(uneven.argmax())
        raise column.fault(
            int(order[index + 1]),
            f"time steps from {time[index]:g} s to {time[index + 1]:g} s, and by {interval:.3g} "
            "s on average; samples must be evenly spaced, so look for missing or repeated rows, "
            "or for too few decimals",
        )
    if interval > _SLOWEST:
        raise InputError(
            f"{column.source}: time steps by {interval:g} s, which is too slow for a blow. If it "
            "is in ms, head the column 'time (ms)'; if it counts samples, give `interval` in a "
            "--layout file"
        )
    return order, float(time[0]), float(interval)


def _traces(table: Table, path: Path, layout: Layout) -> Traces:
    check_size(table.source, len(table.columns), len(table))
    clock, notes, rate = _time_column(table), list(table.notes), _stated_rate(table)
    columns = []
    for column in table.columns:
        if column.kind in ("text", "date") or (
            clock and column.number < clock.number and _rises(column)
        ):
            notes.append(f"Column '{column.name}' was not read as a channel.")
        elif column is not clock:
            columns.append(column)
    if not columns:
        raise InputError(f"{table.source} has no channels; {table.contents()}")

    order, start, stated = np.arange(len(table)), 0.0, []
    counts = clock and _counts_rows(clock) and not (clock.unit or layout.time_unit)
    if clock and not (counts and (layout.interval or rate)):
        order, start, interval = _times(clock, layout)
        stated = [interval]
    elif rate:
        stated = [1 / rate]
        notes.append(f"The sampling rate of {rate:g} Hz is from the lines above the header.")
    elif not layout.interval:
        raise InputError(
            f"{table.source}: its first column, '{table.columns[0].name}', does not rise as time "
            "in seconds would; add such a column, or give `interval` (s) in a --layout file"
        )
    return Traces(
        table.source,
        path,
        tuple(one.name if one.headers else str(number) for number, one in enumerate(columns, 1)),
        side_by_side(table.source, [one.numbers(allow_missing=True)[order] for one in columns]),
        np.full(len(columns), start),
        one_interval(table.source, stated, layout.interval),
        tuple(one.unit for one in columns),
        tuple(notes),
    )


def read_tabular(
    path: Path, layout: Layout, encoding: str | None, sheet: str | None
) -> list[Traces]:
    """One record for a text file, and one for each sheet of numbers in a workbook."""
    return [_traces(table, path, layout) for table in read_tables(path, encoding, sheet)]
