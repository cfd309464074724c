"""Sorting a file's traces into sensors, and judging whether their count can place them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.names import key_of, listed
from karstwave.readers.records.arrivals import is_pulse, is_ramp, silent, strengths
from karstwave.readers.records.channel_names import (
    DIRECTIONS,
    are_angles,
    are_compass_points,
    is_recorder_input,
    numbers_of,
    skip_letters,
    split_directions,
)
from karstwave.readers.records.record import Traces

ASK_FOR_PLACES = "give their `azimuths` or `offsets`, or list each [[channel]], in a --layout file"
_USUALLY_DEAD = 0.1  # of the sensors, at most


@dataclass(frozen=True)
class Station:
    """The channels that were recorded at one place, or on one of the recorder's inputs."""

    name: str
    rows: tuple[int, ...]
    components: tuple[str, ...]
    number: int | None = None  # in the series of names, such as s1 and s2
    is_silent: bool = False
    is_signal: bool = False  # it holds a trigger's pulse or a counter, and no motion


def labels(traces: Traces) -> dict[int, tuple[str, str]]:
    """The sensor and the direction (or "") of each row that is neither auxiliary nor a copy."""
    rows = [row for row in range(len(traces.channels)) if row not in traces.auxiliary]
    if traces.stations:
        found = [(traces.stations[row], traces.directions[row]) for row in rows]
    else:
        found = split_directions([traces.channels[row] for row in rows])
    if len(set(found)) == 1:  # one name for all tells nothing
        return {row: (str(row + 1), found[0][1]) for row in rows}
    kept: dict[tuple[tuple[str, str], bytes], int] = {}
    for row, label in zip(rows, found, strict=True):
        kept.setdefault((label, traces.samples[row].tobytes()), row)
    return {row: label for (label, _), row in kept.items()}


def _components(directions: Sequence[str], given: Sequence[str]) -> list[str] | None:
    """What each of one sensor's channels is, or "" to leave it out. None if `given` cannot be."""
    known = DIRECTIONS.values()
    if not given:
        return [direction * (direction in known) for direction in directions]
    in_order = len(given) == len(directions) and all(
        own == stated or (own not in known and (stated != "vertical" or len(given) == 1))
        for own, stated in zip(directions, given, strict=True)
    )
    if in_order:
        return list(given)
    if set(given) <= set(directions) or set(directions) <= set(given):
        return [direction * (direction in given) for direction in directions]
    return None


def _by_direction(
    traces: Traces, named: dict[int, tuple[str, str]], given: Sequence[str]
) -> list[Station]:
    """Stations from channels whose names or codes give their directions."""
    rows: dict[tuple[str, int], list[int]] = {}
    seen = Counter[tuple[str, str]]()
    for row, label in named.items():
        rows.setdefault((label[0], seen[label]), []).append(row)
        seen[label] += 1
    stations = []
    for (name, _), own in rows.items():
        directions = [named[row][1] for row in own]
        components = _components(directions, given) if any(directions) else ["vertical"]
        if not components or not any(components):
            raise InputError(
                f"{traces.name} has channels {listed([traces.channels[row] for row in own])} in "
                f"directions {listed(directions)}; in a --layout file, give as `components` "
                "which is vertical, radial, transverse, x or y, in the file's order"
            )
        used = {row: one for row, one in zip(own, components, strict=True) if one}
        stations.append(Station(name, tuple(used), tuple(used.values())))
    return stations


def _in_order(stations: list[Station]) -> list[Station]:
    """Numbered, and sorted by number. Those outside the series stay where they are."""
    numbers = numbers_of([station.name for station in stations])
    series = [replace(one, number=numbers[one.name]) for one in stations if one.name in numbers]
    ordered = iter(sorted(series, key=lambda station: station.number or 0))
    return [next(ordered) if one.name in numbers else one for one in stations]


def _in_runs(traces: Traces, singles: list[Station], given: Sequence[str]) -> list[Station]:
    """Stations from channels that come sensor after sensor, each with the `given` components."""
    if len(singles) % len(given):
        singles = [one for one in singles if not one.is_signal]
    while len(singles) % len(given) and singles[-1].is_silent:
        singles = singles[:-1]
    skips = len(set(np.diff([one.number for one in singles if one.number is not None]))) > 1
    if len(singles) % len(given) or not singles:
        raise InputError(
            f"{traces.name} has {len(singles)} channels ({listed(traces.channels)}), and the "
            f"layout has {len(given)} to a sensor; to use only some, list each [[channel]]"
        )
    runs = [singles[first : first + len(given)] for first in range(0, len(singles), len(given))]
    return [
        Station(
            run[0].name,
            tuple(one.rows[0] for one in run),
            tuple(given),
            run[0].number if skips else index + 1,
            all(one.is_silent for one in run),
        )
        for index, run in enumerate(runs)
    ]


def stations_of(traces: Traces, given: Sequence[str]) -> list[Station]:
    """The sensors that a file may hold, in order. `given` are the layout's components."""
    named = labels(traces)
    if not named:
        raise InputError(f"{traces.name} has no channels but {listed(traces.channels)}")
    has_directions = any(direction for _, direction in named.values())
    if has_directions:
        stations = _by_direction(traces, named, given)
    else:
        component = given[0] if given else "vertical"
        stations = [Station(name, (row,), (component,)) for row, (name, _) in named.items()]
    stations = _in_order(stations)

    sizes = strengths(traces.samples)
    loudest = traces.samples[[max(one.rows, key=sizes.__getitem__) for one in stations]]
    signals = np.array([is_ramp(trace) or is_pulse(trace) for trace in loudest])
    if signals.mean() > 0.5:  # then they are what was measured
        signals[:] = False
    quiet = silent(np.where(signals[:, None], 0, loudest)) & ~signals
    stations = [
        replace(station, is_silent=bool(is_silent), is_signal=bool(is_signal))
        for station, is_silent, is_signal in zip(stations, quiet, signals, strict=True)
    ]
    return stations if has_directions or not given[1:] else _in_runs(traces, stations, given)


def without_spares(stations: list[Station]) -> list[Station]:
    """All but triggers, counters, and silent channels whose names are outside the series."""
    has_series = any(one.number is not None for one in stations)
    return [
        one
        for one in stations
        if not one.is_signal and not (one.is_silent and has_series and one.number is None)
    ]


def matching(stations: list[Station], count: int) -> list[Station] | None:
    """The `count` stations that a layout's list of places can only mean, if there are such."""
    likely = without_spares(stations)
    series = [one for one in stations if one.number is not None]
    # With silent inputs at both ends, the first may be a dead sensor or a spare.
    starts_clearly = not any(one.is_silent and is_recorder_input(one.name) for one in likely[:1])
    choices = [
        series,
        likely,
        [one for one in series if not one.is_signal],
        likely[:count] if starts_clearly and all(one.is_silent for one in likely[count:]) else [],
        [one for one in likely if not one.is_silent],
    ]
    return next((choice for choice in choices if len(choice) == count), None)


def doubt_from_silence(names: Sequence[str], unheard: Collection[str]) -> str | None:
    """Why evenly spaced `names` may not all be sensors, given that some did not hear the blow.

    Spare inputs come first or last, and rings of an odd number of sensors are rare. So a silent
    channel keeps its place between live ones, or if its name and the count both say it is a sensor.
    Many silent inputs, some side by side, may be the unused end of a bank of sockets.
    """
    quiet = [name for name in names if name in unheard]
    if not quiet or len(quiet) == len(names):
        return None
    numbers = numbers_of(names)
    inner = names[0] not in unheard and names[-1] not in unheard
    if is_recorder_input(names[0]):
        is_bank = any(one in unheard and other in unheard for one, other in pairwise(names))
        is_bank &= len(quiet) > _USUALLY_DEAD * len(names)
        is_sure = inner and len(names) % 2 == 0 and not is_bank
    else:
        is_first = quiet == [names[0]] and numbers.get(names[0]) == 1
        completes = len(quiet) == 1 and len(names) % 2 == 0 and (is_first or len(names) >= 6)
        is_sure = bool(numbers) and (inner or completes)
    if is_sure:
        return None
    return (
        f"has no blow on channel {listed(quiet)}, which may be a dead sensor or a spare input, so "
        f"its {len(names)} channels may not be evenly spaced; {ASK_FOR_PLACES}"
    )


def _doubt_from_names(traces: Traces, stations: list[Station], used: list[Station]) -> str | None:
    names = [traces.channels[one.rows[0]] for one in used]
    numbers = [one.number for one in used if one.number is not None]
    keys = [key_of(one.name) if one.number is None else one.number for one in used]
    if len(set(keys)) < len(keys):
        return f"repeats a sensor's name or number ({listed(names)})"
    if strays := [one.name for one in used if numbers and one.number is None]:
        return f"has {listed(strays)} beside its numbered channels"
    if not numbers and are_compass_points(names):
        return f"names its channels by the compass ({listed(names)})"
    if not numbers and skip_letters([one.name for one in used]):
        return f"skips some letters, or has them out of order ({listed(names)})"
    if numbers and are_angles(names):
        is_even = np.allclose(numbers, np.arange(len(numbers)) * 360 / len(numbers), atol=1)
        return None if is_even else f"names its channels by angles ({listed(names)})"
    if traces.stations and not numbers and keys != sorted(keys, key=str):
        return f"has stations with no numbers, and in no order ({listed(names)})"
    others = [*(traces.channels[row] for row in traces.auxiliary), *(one.name for one in stations)]
    has_first = 1 in numbers_of(others).values() or any(one.number == 1 for one in stations)
    steps: set[int] = set(np.diff(numbers).tolist())
    starts_late = steps == {1} and 1 < numbers[0] <= len(numbers) / 2 + 1 and not has_first
    # s2, s4 and s6 are every other sensor of a ring, and s10, s20 and s30 are a whole one.
    starts_late |= len(steps) == 1 and 1 < numbers[0] <= min(steps) < 10
    signals = [one.name for one in stations if one.is_signal and one.number is not None]
    if signals and (len(used) % 2 or len(steps) > 1):
        return f"has only a pulse, a spike or a ramp on channel {listed(signals)}"
    if len(steps) > 1 or starts_late:
        return f"skips some numbers ({listed(names)})"
    return None


def doubt_of_even_spacing(traces: Traces, stations: list[Station]) -> str | None:
    """Why the count of `without_spares(stations)` cannot be trusted to place them, if it cannot."""
    used = without_spares(stations)
    fault = _doubt_from_names(traces, stations, used)
    live = [traces.samples[one.rows[0]].tobytes() for one in used if not one.is_silent]
    # A simulation's mirror symmetry gives several equal pairs, and a slip gives one.
    if len(live) > 4 and len(set(live)) == len(live) - 1:
        fault = fault or "has the same samples on two channels"
    if fault:
        return f"{fault}, so its sensors may not be evenly spaced; {ASK_FOR_PLACES}"
    return doubt_from_silence(
        [one.name for one in used], [one.name for one in used if one.is_silent]
    )
