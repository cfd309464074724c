"""SEG-Y and Seismic Unix records, which share their trace headers.

ObsPy unpacks headers and samples. Its file readers are not used, as they stop at extended headers
and at dates that they cannot parse.
"""

import io
import itertools
import re
from collections import Counter
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.records.channel_names import nth_of_each
from karstwave.readers.records.formats import opened
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.plane import metres_a_degree
from karstwave.readers.records.record import Geometry, Traces, one_interval, side_by_side
from karstwave.readers.units import FOOT

_TEXT = 3200  # bytes
_FILE_HEADERS = 3600
_TRACE_HEADER = 240
_IEEE = 5  # the code of Seismic Unix's only sample format
_MOST_TRACES = 100_000
# What may follow the last trace: padding to a block's end, or a trailer's stanza in either code.
_ENDING = re.compile(rb"[\0\x1a\s]*+\Z|\(\([ -~]{8}|MM[\x40-\xf9]{8}")
_TIME_SCALARS = {10**power * sign for power in range(5) for sign in (1, -1)}

# Trace identification codes.
_DEAD = 2, 3
_AUXILIARY = {4: "a time break", 5: "an uphole trace", 6: "a sweep", 7: "a timing trace"}
_AUXILIARY |= dict.fromkeys([-1, 8, 9, 10, 11, *range(18, 23)], "an auxiliary trace")
_DIRECTIONS = {12: "vertical", 13: "cross-line", 14: "in-line"}
_DIRECTIONS |= {15: "vertical", 16: "transverse", 17: "radial"}


class _Trace(NamedTuple):
    header: Any
    values: np.ndarray


def _walk(content: bytes, at: int, order: str, code: int, usual: int) -> list[_Trace] | None:
    """The traces from byte `at`, or None unless they run to the file's end.

    `order` is the byte order, `code` the sample format, and `usual` the file's samples in a trace.
    """
    from obspy.io.segy import header as formats
    from obspy.io.segy.segy import SEGYTraceHeader

    width = formats.DATA_SAMPLE_FORMAT_SAMPLE_SIZE[code]
    unpack = formats.DATA_SAMPLE_FORMAT_UNPACK_FUNCTIONS[code]
    found: list[_Trace] = []
    is_blank = False  # after a header of zeros, more zeros may be a dead trace
    while at < len(content) and (is_blank or not _ENDING.match(content, at)):
        if at + _TRACE_HEADER > len(content):
            return None
        header = SEGYTraceHeader(content[at : at + _TRACE_HEADER], order)
        count = header.number_of_samples_in_this_trace or usual
        first = at + _TRACE_HEADER
        is_blank = not any(content[at:first])
        at = first + width * count
        if count < 1 or at > len(content):
            return None
        if len(found) == _MOST_TRACES:
            raise ValueError(f"it has more than the limit of {_MOST_TRACES:,} traces")
        found.append(_Trace(header, unpack(io.BytesIO(content[first:at]), count, endian=order)))
    return found or None


def _segy(content: bytes) -> tuple[list[_Trace] | None, Any]:
    """The traces, and the binary file header."""
    from obspy.io.segy.header import DATA_SAMPLE_FORMAT_SAMPLE_SIZE
    from obspy.io.segy.segy import SEGYBinaryFileHeader

    if len(content) < _FILE_HEADERS:
        raise ValueError("it is too short")
    for order in "><":
        about = SEGYBinaryFileHeader(content[_TEXT:_FILE_HEADERS], order)
        if about.data_sample_format_code in DATA_SAMPLE_FORMAT_SAMPLE_SIZE:
            break
    else:
        raise ValueError("its sample format is unknown; save it with IBM or IEEE floats")
    extended = about.number_of_3200_byte_ext_file_header_records_following
    if extended == -1:  # as many as it takes to reach this stanza
        end = max(content.find("EndText".encode(one), _FILE_HEADERS) for one in ("ascii", "cp500"))
        extended = (end - _FILE_HEADERS) // _TEXT + 1
    # Before revision 1 that field was unassigned, so it may hold anything.
    walks = (
        _walk(
            content,
            _FILE_HEADERS + _TEXT * count,
            order,
            about.data_sample_format_code,
            about.number_of_samples_per_data_trace,
        )
        for count in dict.fromkeys([max(extended, 0), 0])
    )
    return next(filter(None, walks), None), about


def _seismic_unix(content: bytes) -> list[_Trace] | None:
    """The traces in whichever byte order parses or, if both do, gives numbers of like size."""

    def spread(traces: list[_Trace]) -> float:
        values = np.concatenate([trace.values for trace in traces])
        return float(np.frexp(values[values != 0])[1].std())

    walks = [_walk(content, 0, order, _IEEE, 0) for order in "<>"]
    return min(filter(None, walks), key=spread, default=None)


def _scaled(scalar: int) -> float:
    """SEG-Y's scalars multiply if they are positive, and divide if they are negative."""
    return scalar if scalar > 0 else 1 / abs(scalar or 1)


def _geometry(headers: list[Any], metres: float) -> Geometry:
    """From the source's and groups' coordinates, or else from the offsets."""
    scales = np.array([_scaled(one.scalar_to_be_applied_to_all_coordinates) for one in headers])
    groups = scales * [complex(one.group_coordinate_x, one.group_coordinate_y) for one in headers]
    sources = scales * [
        complex(one.source_coordinate_x, one.source_coordinate_y) for one in headers
    ]
    source = complex(Counter(sources.tolist()).most_common(1)[0][0])
    field = "distance_from_center_of_the_source_point_to_the_center_of_the_receiver_group"
    offsets = metres * np.array([getattr(one, field) for one in headers], complex)
    kind = headers[0].coordinate_units
    if len(set(groups)) < 2 or kind == 4:  # 4 is degrees, minutes and seconds
        return Geometry(offsets, 0j)
    if kind in (2, 3):  # seconds of arc, and degrees
        degrees = 1 / 3600 if kind == 2 else 1
        origin = source or groups[0]
        east, north = metres_a_degree(origin.imag * degrees)
        local = (groups - origin) * degrees
        return Geometry(local.real * east + 1j * local.imag * north, 0j if source else None)
    receivers = metres * groups
    if not source and np.abs(receivers).min() > 10 * np.abs(receivers - receivers[0]).max():
        return Geometry(offsets, 0j) if len(set(offsets)) > 1 else Geometry(receivers, None)
    distances = np.abs(receivers - metres * source)
    # The offset is a whole number, to which some programs apply the coordinates' scalar.
    agree = (
        np.median(np.abs(np.abs(offsets) * scale - distances) - 0.05 * distances) <= metres
        for scale in (1, scales)
    )
    if not offsets.any() or any(agree):
        return Geometry(receivers, metres * source)
    if not source and len(set(offsets)) > 1 and np.ptp(np.abs(receivers - offsets)) <= metres:
        return Geometry(receivers, complex(np.median((receivers - offsets).real)))
    doubt = "has offsets and coordinates that disagree; give `offsets` in a --layout file"
    return Geometry(receivers, metres * source, doubt=doubt)


def _directions(codes: list[int], auxiliary: dict[int, str]) -> list[str] | None:
    """Each trace's direction, or "". None if a dead one's is unknown, which would shift the rest.

    A dead trace's code replaces its direction's, so that is found from the others' order.
    """
    directions = [_DIRECTIONS.get(code, "") for code in codes]
    kinds = len(set(directions) - {""})
    if set(directions) <= {"", "vertical"}:
        return [""] * len(codes)
    rows = [row for row in range(len(codes)) if row not in auxiliary]
    if not any(codes[row] in _DEAD for row in rows):
        return directions
    in_turn = [rows[first::kinds] for first in range(kinds)]
    in_blocks = [block.tolist() for block in np.array_split(rows, kinds)]
    for groups in () if len(rows) % kinds else (in_turn, in_blocks):
        known = [{directions[row] for row in group} - {""} for group in groups]
        if all(len(one) == 1 for one in known):
            found = {
                row: min(one) for group, one in zip(groups, known, strict=True) for row in group
            }
            return [found.get(row, "") for row in range(len(codes))]
    return None


def _stations(headers: list[Any], directions: list[str]) -> list[str]:
    """Each trace's sensor: the nth of its direction, or its channel in the field record."""
    if any(directions):
        return nth_of_each(directions)
    numbers = [one.trace_number_within_the_original_field_record for one in headers]
    return [str(number if min(numbers) > 0 else row) for row, number in enumerate(numbers, 1)]


def _shot(traces: list[_Trace], path: Path, part: str, about: Any, layout: Layout) -> Traces:
    """`about` is SEG-Y's binary file header, which Seismic Unix lacks."""
    name = f"{path.name}, shot {part}" if part else path.name
    headers = [trace.header for trace in traces]
    samples = side_by_side(name, [trace.values for trace in traces])
    samples *= 2.0 ** -np.clip([[one.trace_weighting_factor] for one in headers], 0, 60)
    codes = [one.trace_identification_code for one in headers]
    auxiliary = {}
    if len(set(codes)) > 1:  # one code for all is a program's default
        samples[np.isin(codes, _DEAD)] = 0
        auxiliary = {row: _AUXILIARY[code] for row, code in enumerate(codes) if code in _AUXILIARY}
    if len(auxiliary) == len(codes):  # then the commonest code is the sensors'
        commonest = max(codes, key=codes.count)
        auxiliary = {row: kind for row, kind in auxiliary.items() if codes[row] != commonest}
    directions = _directions(codes, auxiliary)
    if directions is None and not layout.channel:
        raise InputError(
            f"{name} has dead traces whose components cannot be told from the others' order; "
            "list each [[channel]] in a --layout file"
        )
    directions = directions or [_DIRECTIONS.get(code, "") for code in codes]

    usual = about.sample_interval_in_microseconds if about else 0
    # Whatever its name says, this field is in microseconds.
    intervals = [(one.sample_interval_in_ms_for_this_trace or usual) / 1e6 for one in headers]
    stated = [one for row, one in enumerate(intervals) if one > 0 and row not in auxiliary]
    scalar = headers[0].scalar_to_be_applied_to_times
    to_seconds = (_scaled(scalar) if about and scalar in _TIME_SCALARS else 1) / 1000
    return Traces(
        name,
        path,
        tuple(map(str, range(1, len(traces) + 1))),
        samples,
        to_seconds * np.array([one.delay_recording_time for one in headers]),
        one_interval(name, stated, layout.interval),
        ("",) * len(traces),
        part=part,
        stations=tuple(_stations(headers, directions)),
        directions=tuple(directions),
        auxiliary=auxiliary,
        geometry=_geometry(headers, FOOT if about and about.measurement_system == 2 else 1),
    )


def _shots(traces: list[_Trace]) -> dict[str, list[_Trace]]:
    """The traces of each field record number or, if that tells nothing, of each source."""
    runs = itertools.groupby(traces, lambda trace: trace.header.original_field_record_number)
    shots = {str(number): list(run) for number, run in runs}
    # The field may hold something else, such as a trace's number.
    if 1 < len(shots) < len(traces) == sum(map(len, shots.values())):
        return shots
    source = attrgetter("header.source_coordinate_x", "header.source_coordinate_y")
    groups = [list(run) for _, run in itertools.groupby(traces, source)]
    if 1 < len(groups) < len(traces) and len(set(map(len, groups))) == 1:
        return {str(number): group for number, group in enumerate(groups, 1)}
    return {"": traces}


def read_segy(path: Path, kind: str, layout: Layout) -> list[Traces]:
    """A record for each shot in the file."""
    with opened(path, kind) as file:
        traces, about = (
            _segy(file.read()) if kind == "SEG-Y" else (_seismic_unix(file.read()), None)
        )
    if not traces:
        raise InputError(f"{path.name} cannot be read as {kind}: it is cut short, or has no traces")
    return [_shot(own, path, part, about, layout) for part, own in _shots(traces).items()]
