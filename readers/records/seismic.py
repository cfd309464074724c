"""SEG-2, SEG-Y, miniSEED and SAC records, through ObsPy, with the delays that it leaves out."""

import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Traces, check_size, one_interval, side_by_side

SUFFIXES = {".sg2": "SEG2", ".seg2": "SEG2", ".sgy": "SEGY", ".segy": "SEGY", ".sac": "SAC"}
SUFFIXES |= dict.fromkeys([".mseed", ".miniseed", ".msd", ".ms", ".seed"], "MSEED")
MOST_BYTES = 200_000_000

# Recorders give these two any ending, such as .dat or a day of the year.
_SIGNATURES = {
    "SEG2": rb"\x55\x3a\x01\x00|\x3a\x55\x00\x01",
    "MSEED": rb"[\d ]{6}[DRQM][ \0][\w ]{12}.?[\x07\x08]",  # its codes, then a year in binary
}
_NAMES = {"SEG2": "SEG-2", "SEGY": "SEG-Y", "MSEED": "miniSEED", "SAC": "SAC"}
_SAC_UNITS = {6: "nm", 7: "velocity", 8: "acceleration"}  # by the header's `idep`


def seismic_format(path: Path) -> str | None:
    """ObsPy's name for the file's format. ObsPy is never left to guess, as it would try pickle."""
    with path.open("rb") as file:
        head = file.read(32)
    signed = (name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL))
    return next(signed, SUFFIXES.get(path.suffix.lower()))


def _stream(path: Path, kind: str, headonly: bool = False) -> Any:
    import obspy

    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MOST_BYTES // 10**6} MB")
    try:
        # Given a name, ObsPy would take it for a pattern or a URL. It warns of the delays.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            stream = obspy.read(file, format=kind, headonly=headonly, check_compression=False)
    except Exception as error:  # its readers raise every kind on a damaged file
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path.name} cannot be read as {_NAMES[kind]}: {cause}") from None
    if not len(stream):
        raise InputError(f"{path.name} holds no traces")
    return stream


def _seg2(stream: Any, path: Path, layout: Layout) -> list[Traces]:
    headers = [trace.stats.seg2 for trace in stream]
    return [
        Traces(
            path.name,
            path,
            tuple(str(one.get("CHANNEL_NUMBER", n)).strip() for n, one in enumerate(headers, 1)),
            side_by_side(path.name, [trace.data * trace.stats.calib for trace in stream]),
            np.array([float(one.get("DELAY", 0)) for one in headers]),
            one_interval(path.name, [trace.stats.delta for trace in stream], layout.interval),
            ("",) * len(stream),
        )
    ]


def _segy(stream: Any, path: Path, layout: Layout) -> list[Traces]:
    """A record for each shot in the file."""

    def shot(trace: Any) -> int:
        return trace.stats.segy.trace_header.original_field_record_number

    shots = {number: list(traces) for number, traces in itertools.groupby(stream, shot)}
    if len(shots) == len(stream) or sum(map(len, shots.values())) < len(stream):
        shots = {0: list(stream)}  # the field holds something else, such as a trace's number
    usual, records = stream.stats.binary_file_header.sample_interval_in_microseconds, []
    for number, traces in shots.items():
        name = f"{path.name}, shot {number}" if len(shots) > 1 else path.name
        headers = [trace.stats.segy.trace_header for trace in traces]
        # Whatever its name says, this field is in microseconds.
        intervals = [(one.sample_interval_in_ms_for_this_trace or usual) / 1e6 for one in headers]
        scalars = np.array([one.scalar_to_be_applied_to_times or 1 for one in headers], float)
        delays = [one.delay_recording_time / 1000 for one in headers]
        values = [
            trace.data * 2.0 ** -np.clip(one.trace_weighting_factor, 0, 60)
            for trace, one in zip(traces, headers, strict=True)
        ]
        records.append(
            Traces(
                name,
                path,
                tuple(map(str, range(1, len(traces) + 1))),
                side_by_side(name, values),
                delays * np.abs(scalars) ** np.sign(scalars),
                one_interval(name, [one for one in intervals if one > 0], layout.interval),
                ("",) * len(traces),
            )
        )
    return records


def _without_gaps(stream: Any, name: str) -> list[Any]:
    """One trace for each code, where the recorder has written it in pieces."""
    pieces: dict[str, list[Any]] = {}
    for trace in stream:
        pieces.setdefault(trace.id, []).append(trace)
    overlap = any(
        later.stats.starttime < earlier.stats.endtime
        for traces in pieces.values()
        for earlier, later in itertools.pairwise(traces)
    )
    if overlap:  # then they are different sensors, to which nobody gave codes
        return list(stream)
    span = max(one.stats.endtime for one in stream) - min(one.stats.starttime for one in stream)
    check_size(name, len(pieces), round(span / stream[0].stats.delta))
    for trace in stream:
        trace.data = trace.data.astype(float)
    return [sum(traces[1:], traces[0]) for traces in pieces.values()]


def _trigger(trace: Any) -> Any:
    """The clock time of the blow: a SAC file's origin or reference, or else the first sample's."""
    header = trace.stats.get("sac", {})
    return trace.stats.starttime - float(header.get("b", 0)) + float(header.get("o", 0))


def _stations(
    traces: list[Any], labels: list[str], name: str, path: Path, layout: Layout
) -> Traces:
    """miniSEED or SAC traces, which keep clock time. `labels` name those with no station code."""
    interval = one_interval(name, [trace.stats.delta for trace in traces], layout.interval)
    trigger = min(map(_trigger, traces))
    stations = [trace.stats.station or label for trace, label in zip(traces, labels, strict=True)]
    if len(set(stations)) < len(stations):
        stations = [
            ".".join(filter(None, [station, trace.stats.location, trace.stats.channel]))
            for station, trace in zip(stations, traces, strict=True)
        ]
    return Traces(
        name,
        path,
        tuple(stations),
        side_by_side(name, [np.ma.filled(trace.data.astype(float), np.nan) for trace in traces]),
        np.array([trace.stats.starttime - trigger for trace in traces]),
        interval,
        tuple(_SAC_UNITS.get(trace.stats.get("sac", {}).get("idep"), "") for trace in traces),
        orientations=frozenset(trace.stats.channel[-1:] for trace in traces) & set("ZNERT"),
    )


def read_seismic(path: Path, kind: str, layout: Layout) -> list[Traces]:
    """The records in one file."""
    stream = _stream(path, kind)
    if kind in ("SEG2", "SEGY"):
        try:
            return (_seg2 if kind == "SEG2" else _segy)(stream, path, layout)
        except ValueError as error:
            raise InputError(f"{path.name} has a header that cannot be read: {error}") from None
    one_interval(path.name, [trace.stats.delta for trace in stream], layout.interval)
    traces = _without_gaps(stream, path.name)
    labels = [str(number) for number in range(1, len(traces) + 1)]
    return [_stations(traces, labels, path.name, path, layout)]


def lone_trace(path: Path, kind: str | None) -> Any | None:
    """The header of a file that holds just one channel of a record, as every SAC file does."""
    stream = _stream(path, kind, headonly=True) if kind and kind in ("SAC", "MSEED") else []
    return stream[0].stats if len(stream) == 1 else None


def read_together(paths: list[Path], layout: Layout) -> Traces:
    """One record from files of one channel each."""
    traces = [_stream(path, str(seismic_format(path)))[0] for path in paths]
    name = f"{paths[0].name} to {paths[-1].name}"
    return _stations(traces, [path.stem for path in paths], name, paths[0], layout)
