"""miniSEED and SAC records, whose traces keep clock time and have station codes."""

import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.names import listed
from karstwave.readers.records.channel_names import direction_of, nth_of_each
from karstwave.readers.records.formats import binary_format, opened
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Traces, check_size, one_interval, side_by_side

_OBSPY_NAMES = {"miniSEED": "MSEED", "SAC": "SAC"}
_SAC_UNITS = {6: "nm", 7: "velocity", 8: "acceleration"}  # by the header's `idep`
_MOTION = re.compile(r"[A-Z][HLNP][A-Z\d]")  # SEED's codes for seismometers and the like
_SLOWER = 10  # times, at which a channel only logs the recorder's health


class Span(NamedTuple):
    """What a file of one sensor holds."""

    codes: frozenset[str]  # empty if it has no station code
    start: Any
    end: Any


def _stream(path: Path, headonly: bool = False) -> list[Any]:
    import obspy

    kind = str(binary_format(path))
    with opened(path, kind) as file:
        stream = obspy.read(file, _OBSPY_NAMES[kind], headonly, check_compression=False)
    if not len(stream):
        raise InputError(f"{path.name} holds no traces")
    return list(stream)


def lone_sensor(path: Path) -> Span | None:
    """The span of a file that holds just one sensor of a record, as every SAC file does."""
    if binary_format(path) not in _OBSPY_NAMES:
        return None
    traces = _stream(path, headonly=True)
    headers = [trace.stats for trace in _moving(traces)]
    codes = frozenset(trace.id for trace in traces if trace.stats.station)
    sensors = {(one.station, one.location) for one in headers}
    starts = [(one.channel, one.starttime.ns) for one in headers]
    is_lone = len(sensors) == 1 and len({one.channel for one in headers}) <= 3
    if not is_lone or len(set(starts)) < len(starts):
        return None
    return Span(codes, min(one.starttime for one in headers), max(one.endtime for one in headers))


def _moving(traces: list[Any]) -> list[Any]:
    """All but the logs, temperatures and such that recorders keep beside the motion."""
    fastest = max(trace.stats.sampling_rate for trace in traces)
    fast = [trace for trace in traces if _SLOWER * trace.stats.sampling_rate >= fastest]
    coded = [trace for trace in fast if _MOTION.fullmatch(trace.stats.channel)]
    return coded if 2 * len(coded) > len(fast) else fast


def _joined(pieces: list[Any], name: str) -> list[Any]:
    """The pieces with one code as one trace, masked in its gaps and where repeats disagree."""
    pairs = list(itertools.pairwise(sorted(pieces, key=lambda trace: trace.stats.starttime)))
    overlap = any(later.stats.starttime < earlier.stats.endtime for earlier, later in pairs)
    are_rivals = any(
        abs(later.stats.starttime - earlier.stats.starttime) < earlier.stats.delta
        and not np.array_equal(later.data[: len(earlier)], earlier.data[: len(later)])
        for earlier, later in pairs
    )
    if not pairs or are_rivals or (overlap and not pieces[0].stats.station):
        return pieces  # different sensors, to which nobody gave codes of their own
    whole = pairs[0][0]
    span = max(trace.stats.endtime for trace in pieces) - whole.stats.starttime
    check_size(name, 1, round(span / whole.stats.delta))
    for trace in pieces:
        trace.data = trace.data.astype(float)
        trace.stats.sampling_rate = whole.stats.sampling_rate
        trace.stats.calib = whole.stats.calib
    return [sum((later for _, later in pairs), whole)]


def _trigger(trace: Any) -> Any:
    """The clock time of the blow: a SAC file's origin or reference, or else the first sample's."""
    header = trace.stats.get("sac", {})
    return trace.stats.starttime - float(header.get("b", 0)) + float(header.get("o", 0))


def _directions(codes: list[str]) -> list[str]:
    """By each channel code's last letter. Beside a Z, 1 and 2 are horizontal."""
    if not any(code.endswith("Z") for code in codes):  # then "VER" and the like are no SEED codes
        return [direction_of(code) for code in codes]
    directions = [direction_of(code[-1:]) if code[-1:] in "ZNERTXY" else "" for code in codes]
    return [
        direction or (f"horizontal {code[-1]}" if code.endswith(("1", "2")) else "")
        for direction, code in zip(directions, codes, strict=True)
    ]


@np.errstate(invalid="ignore")  # a damaged file may hold a signalling NaN
def read_stations(paths: list[Path], layout: Layout) -> list[Traces]:
    """The one record in a file, or in several files of a sensor each."""
    name = paths[0].name + (f" to {paths[-1].name}" if paths[1:] else "")
    read = [(path, trace) for path in paths for trace in _stream(path)]
    moving = {id(trace) for trace in _moving([trace for _, trace in read])}
    others = sorted({trace.id.strip(".") for _, trace in read if id(trace) not in moving})
    pieces: dict[tuple[Path, str], list[Any]] = {}
    for path, trace in read:
        if id(trace) in moving:
            pieces.setdefault((path, trace.id), []).append(trace)
    steps = [trace.stats.delta for own in pieces.values() for trace in own]
    interval = one_interval(name, [step for step in steps if step], layout.interval)

    traces: list[Any] = []
    names = []
    for (path, _), own in pieces.items():
        for trace in _joined(own, name):
            traces.append(trace)
            names.append(trace.stats.station or (path.stem if paths[1:] else str(len(traces))))
            check_size(name, len(traces), max(len(trace), 3))
    headers = [trace.stats for trace in traces]
    directions = _directions([one.channel for one in headers])
    stations = names
    if len(set(zip(names, directions, strict=True))) < len(names):
        stations = [
            ".".join(filter(None, [station, one.location, one.channel * (not direction)]))
            for station, one, direction in zip(names, headers, directions, strict=True)
        ]
    if len(set(names)) < len(names):
        names = [
            ".".join(filter(None, [station, one.location, one.channel]))
            for station, one in zip(names, headers, strict=True)
        ]
    if not any(one.station for one in headers) and any(directions):
        stations = nth_of_each(directions)
    trigger = min(map(_trigger, traces))
    record = Traces(
        name,
        paths[0],
        tuple(names),
        side_by_side(name, [np.ma.filled(trace.data.astype(float), np.nan) for trace in traces]),
        np.array([one.starttime - trigger for one in headers]),
        interval,
        tuple(_SAC_UNITS.get(one.get("sac", {}).get("idep"), "") for one in headers),
        (f"Not used, as no ground motion: channel {listed(others)}.",) * bool(others),
        stations=tuple(stations),
        directions=tuple(directions),
    )
    return [record]
