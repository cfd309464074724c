"""Which of a file's traces are sensors, and where: by the layout, the headers, or evenly spaced."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.names import key_of, listed
from karstwave.readers.records.channel_names import DIRECTIONS
from karstwave.readers.records.geometry import ASK_FOR_SHOT, Placing, heard_from, placed_by_headers
from karstwave.readers.records.grouping import (
    ASK_FOR_PLACES,
    Station,
    doubt_of_even_spacing,
    labels,
    matching,
    stations_of,
    without_spares,
)
from karstwave.readers.records.layout import Channel, Layout
from karstwave.readers.records.record import PlacedBy, Traces

_LARGEST_COORDINATE = 1e9  # m
_FARTHEST = 10_000  # m


@dataclass(frozen=True)
class Placement:
    stations: list[Station]
    channels: list[Channel]  # a place, seen from the blow, for each station
    placed_by: PlacedBy
    notes: tuple[str, ...] = ()
    doubt: str | None = None  # follows the record's name, in a message


def _shot_position(traces: Traces, layout: Layout) -> float | None:
    """The position in the [[shot]] table that names this record most exactly."""
    if not layout.shot:
        return None
    path = traces.path.absolute()
    spellings = [traces.name, traces.part, f"{path.parent.name}/{path.name}", path.name, path.stem]
    positions = {PureWindowsPath(shot.record): shot.position for shot in layout.shot}
    for spelling in map(PureWindowsPath, filter(None, [*spellings, path.parent.name])):
        if spelling in positions:
            return positions[spelling]
    raise InputError(
        f"no [[shot]] of the layout names {traces.name}; they name "
        f"{listed([shot.record for shot in layout.shot])}"
    )


def _rows_named(traces: Traces, channels: tuple[Channel, ...]) -> list[int]:
    """Which trace each of the layout's `channels` is."""
    keys = [key_of(name) for name in traces.channels]
    if not all(one.name for one in channels) and len(channels) != len(keys):
        stations = matching(stations_of(traces, ()), len(channels))
        if any(one.name for one in channels) or not stations or stations[0].rows[1:]:
            raise InputError(
                f"{traces.name} has {len(keys)} channels ({listed(traces.channels)}), and the "
                f"layout has {len(channels)}; to use only some, give each its name"
            )
        return sorted(station.rows[0] for station in stations)
    rows = []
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
                f"{listed(traces.channels)}"
            )
        rows.append(matches[0] if matches else int(number) - 1)
    row, uses = Counter(rows).most_common(1)[0]
    if uses > 1:
        raise InputError(f"the layout lists channel '{traces.channels[row]}' {uses} times")
    return rows


def _listed_stations(traces: Traces, channels: tuple[Channel, ...]) -> list[Station]:
    """A station for each [[channel]]. Without a component there, its name or code gives one."""
    named = labels(traces)
    stations = []
    for channel, row in zip(channels, _rows_named(traces, channels), strict=True):
        name = traces.channels[row]
        component = channel.component or named.get(row, ("", ""))[1] or "vertical"
        if not channel.component and component not in DIRECTIONS.values():
            raise InputError(
                f"{traces.name} has channel '{name}' in direction {component}; give its "
                "`component` in the layout"
            )
        stations.append(Station(name, (row,), (component,)))
    return stations


def _main_traces(traces: Traces, stations: list[Station]) -> np.ndarray:
    """(station, sample): each one's vertical trace, or else its first."""
    return traces.samples[
        [one.rows[np.argmax(np.equal(one.components, "vertical"))] for one in stations]
    ]


def _by_layout(traces: Traces, layout: Layout, position: float | None) -> Placement:
    channels = list(layout.channel) or layout.sensors
    if layout.channel:
        stations = _listed_stations(traces, layout.channel)
    elif not (stations := matching(stations_of(traces, layout.components), len(channels)) or []):
        raise InputError(
            f"{traces.name} has {len(traces.channels)} channels ({listed(traces.channels)}), and "
            f"the layout has {len(channels)} sensors of {len(layout.components) or 1} each; to use "
            "only some, list each [[channel]]"
        )
    placement = Placement(stations, channels, "layout")
    azimuths, distances = np.array([one.place for one in channels], float).T
    if np.isnan(distances).any():
        return placement
    places = (distances * np.exp(1j * np.radians(azimuths))).round(9) - (position or 0)
    if position:
        moved = [
            one.model_copy(update={"azimuth": None, "offset": None, "x": at.real, "y": at.imag + 0})
            for one, at in zip(channels, places.tolist(), strict=True)
        ]
        placement = replace(placement, channels=moved)
    if places.imag.any() or heard_from(_main_traces(traces, stations), places.real, 0) is None:
        return placement
    if position is not None:
        return replace(placement, notes=("The loudest traces are far from this [[shot]].",))
    fault = "is loudest far from where the layout has the blow; check the order of the offsets"
    return replace(placement, doubt=f"{fault}, or {ASK_FOR_SHOT}")


def _by_headers(
    traces: Traces, stations: list[Station], position: float | None
) -> Placement | tuple[str, ...]:
    """The headers' places or, if they have none to use, notes on why."""
    if not (geometry := traces.geometry):
        return ()
    places = {one: geometry.receivers[one.rows[0]] for one in stations}
    # An input with no sensor keeps the recorder's default place.
    kept = [one for one in stations if not (one.is_silent and not abs(places[one]) > 0)]
    receivers = np.array([places[one] for one in kept])
    if np.isnan(receivers).all() or (len(set(receivers)) < 2 and not traces.simulated):
        return ()
    if np.isnan(receivers).any():
        return ("The headers place only some of the sensors, so their places were not used.",)
    if np.abs(receivers).max() > _LARGEST_COORDINATE:
        return ("The headers' coordinates are too large to be places, so they were not used.",)
    if traces.simulated:
        found, notes, doubt = Placing(receivers - (position or 0))
    else:
        found, notes, doubt = placed_by_headers(
            _main_traces(traces, kept), receivers, geometry.source, position
        )
    if found is None:
        return notes
    if not np.abs(found).max() <= _FARTHEST:
        return (f"The headers put sensors over {_FARTHEST} m from the blow, and were not used.",)
    if len(set(receivers)) < len(receivers) / 2 + 1 and not traces.simulated:
        doubt = f"has several channels at each place; give their `components`, or {ASK_FOR_PLACES}"
    channels = [Channel(x=at.real + 0, y=at.imag + 0) for at in (found + 0j).round(6).tolist()]
    return Placement(kept, channels, "headers", geometry.notes + notes, geometry.doubt or doubt)


def place(traces: Traces, layout: Layout) -> Placement:
    """Raises InputError if the layout does not suit the traces."""
    position = _shot_position(traces, layout)
    if layout.channel or layout.azimuths or layout.offsets:
        return _by_layout(traces, layout, position)
    stations = stations_of(traces, layout.components)
    used = without_spares(stations)
    found = _by_headers(traces, used, position)
    if isinstance(found, Placement):
        return found
    if position is not None:
        raise InputError(
            f"{traces.name} has no sensors' places in its headers; beside [[shot]], give `offsets`"
        )
    channels = [Channel(azimuth=360 * index / len(used)) for index in range(len(used))]
    return Placement(used, channels, "assumed", found, doubt_of_even_spacing(traces, stations))
