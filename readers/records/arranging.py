"""Applying a layout to a file's traces."""

import re
from collections import Counter

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.names import key_of
from karstwave.readers.records.layout import Channel, Layout, motion
from karstwave.readers.records.record import Record, Sensor, Traces


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names[:12]) + (", ..." if names[12:] else "")


def _in_order(traces: Traces, layout: Layout) -> list[Channel]:
    """A channel for each trace: sensor after sensor, and evenly spaced unless the layout says."""
    components, count = layout.components or ("vertical",), len(traces.channels)
    if len(traces.orientations) > 1 and not layout.components:
        raise InputError(
            f"{traces.name} has channels in directions {', '.join(sorted(traces.orientations))}, "
            "so they are not all vertical; give their components in a --layout file"
        )
    sensors = len(layout.azimuths) or count // len(components)
    if sensors * len(components) != count:
        raise InputError(
            f"{traces.name} has {count} channels ({_listed(traces.channels)}), and the layout has "
            f"{sensors} sensors of {len(components)} each; to use only some, list each [[channel]]"
        )
    azimuths = layout.azimuths or [360 * index / sensors for index in range(sensors)]
    return [Channel(azimuth=at % 360, component=way) for at in azimuths for way in components]


def _rows_by_number(traces: Traces, layout: Layout) -> tuple[list[int], list[str]]:
    """The file's order, unless names such as s1 and s2 give another. Then a note says so."""
    rows = list(range(len(traces.channels)))
    parts = [re.fullmatch(r"(\D*)(\d{1,6})", name.casefold()) for name in traces.channels]
    numbers = [int(part[2]) for part in parts if part]
    if len(set(numbers)) < len(rows) or len({part[1] for part in parts if part}) > 1:
        return rows, []
    if len(set(np.diff(sorted(numbers)))) > 1 and not layout.azimuths:
        raise InputError(
            f"{traces.name} skips some numbers ({_listed(traces.channels)}), so its sensors may "
            "not be evenly spaced; give their `azimuths` in a --layout file"
        )
    ordered = sorted(rows, key=numbers.__getitem__)
    return ordered, ["Channels were put in order of their numbers."] * (ordered != rows)


def _rows_named(traces: Traces, channels: tuple[Channel, ...]) -> list[int]:
    """Which trace each of the layout's `channels` is."""
    keys, rows = [key_of(name) for name in traces.channels], []
    if not all(one.name for one in channels) and len(channels) != len(keys):
        raise InputError(
            f"{traces.name} has {len(keys)} channels ({_listed(traces.channels)}), and the layout "
            f"has {len(channels)}; to use only some, give each its name"
        )
    for index, channel in enumerate(channels):
        matches = [
            row for row, key in enumerate(keys) if channel.name and key == key_of(channel.name)
        ]
        if len(matches) > 1:
            raise InputError(
                f"{traces.name} has {len(matches)} channels named '{channel.name}'; "
                "in the layout, give their numbers instead"
            )
        number = channel.name or str(index + 1)
        if not matches and not (number.isdecimal() and 1 <= int(number) <= len(keys)):
            raise InputError(
                f"{traces.name} has no channel '{channel.name}'; its {len(keys)} channels are "
                f"{_listed(traces.channels)}"
            )
        rows.append(matches[0] if matches else int(number) - 1)
    row, uses = Counter(rows).most_common(1)[0]
    if uses > 1:
        raise InputError(f"the layout lists channel '{traces.channels[row]}' {uses} times")
    return rows


def _start(traces: Traces, layout: Layout) -> tuple[np.ndarray, list[str]]:
    own = float(traces.start.min())
    if layout.delay is None:
        return traces.start, []
    overruled = own != 0 and abs(own - layout.delay) > traces.interval / 2
    note = f"The record starts at {own:g} s, and the layout's delay of {layout.delay:g} s was used."
    return traces.start - own + layout.delay, [note] * overruled


def arrange(traces: Traces, layout: Layout) -> Record:
    """Raises InputError if the layout does not suit the traces."""
    channels = layout.channel or _in_order(traces, layout)
    rows, moved = (
        (_rows_named(traces, layout.channel), [])
        if layout.channel
        else _rows_by_number(traces, layout)
    )
    (start, notes), sensors, factors = _start(traces, layout), [], []
    for channel, row in zip(channels, rows, strict=True):
        name, written = traces.channels[row], traces.units[row]
        given, own = motion(channel.units or layout.units), motion(written)
        if given and own and given[1] != own[1]:
            raise InputError(
                f"{traces.name} has channel '{name}' in {written}, and the layout has it in "
                f"{channel.units or layout.units}; correct one of them"
            )
        if written and not given and not own:
            notes.append(f"Values in '{written}' were taken to be in proportion to acceleration.")
        size, is_velocity = own or given or (1, False)
        factors.append(size * (channel.polarity or layout.polarity) / channel.sensitivity)
        sensors.append(
            Sensor(name, channel.bearing, channel.distance, channel.component, is_velocity)
        )
    return Record(
        traces.name,
        traces.path,
        tuple(sensors),
        traces.samples[rows] * np.array(factors)[:, None],
        start[rows],
        traces.interval,
        tuple(dict.fromkeys([*traces.notes, *moved, *notes])),
    )
