"""SEG-2 records. ObsPy unpacks the file, and only the header strings that are needed are parsed."""

import math
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.records.channel_names import direction_of, nth_of_each
from karstwave.readers.records.formats import opened
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import (
    Geometry,
    Traces,
    check_size,
    one_interval,
    side_by_side,
)
from karstwave.readers.units import METRES, SECONDS, size_of

Strings = dict[str, str]

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_AUXILIARY = re.compile(r"TEST|UPHOLE|RADAR|AUX|TIME|TRIG|PILOT|SWEEP")


def _unpack(path: Path) -> tuple[list[np.ndarray], list[Strings]]:
    """Each trace's samples, and its strings on top of the file's."""
    from obspy.io.seg2.seg2 import SEG2

    blocks: list[Strings] = []

    class Reader(SEG2):
        """Keeps the strings from ObsPy, which stops at any date or number that it cannot parse."""

        def parse_free_form(self, block: bytes, header: Any) -> None:
            found = SimpleNamespace()
            super().parse_free_form(block, found)
            blocks.append({key.upper(): str(text) for key, text in vars(found).items()})
            header["SAMPLE_INTERVAL"] = 1

        def parse_next_trace(self) -> Any:
            trace = super().parse_next_trace()
            check_size(path.name, len(self.trace_pointers), max(len(trace), 3))
            return trace

    with opened(path, "SEG-2") as file:
        stream = Reader().read_file(file)
    return [trace.data for trace in stream], [blocks[0] | block for block in blocks[1:]]


def _numbers(text: str) -> list[float]:
    """The numbers in a string. A lone comma between digits is a decimal mark."""
    if "." in text or re.search(r",\S*,", text):
        text = text.replace(",", " ")
    values = [float(number.replace(",", ".")) for number in re.findall(_NUMBER, text)]
    return values if all(map(math.isfinite, values)) else []


def _seconds(header: Strings, key: str, name: str, layout_key: str) -> float:
    """A time, or 0 if the header has none."""
    if not (text := header.get(key)):
        return 0
    match = re.fullmatch(rf"({_NUMBER}) ?([a-zA-Z]*)", text)
    if not match or not (size := size_of(match[2] or "s", SECONDS)) or not _numbers(text):
        raise InputError(
            f"{name} has {key} '{text[:40]}', which is no time; give `{layout_key}` in a --layout "
            "file"
        )
    return _numbers(text)[0] * size


def _intervals(headers: list[Strings], name: str, layout: Layout) -> list[float]:
    try:
        stated = [_seconds(one, "SAMPLE_INTERVAL", name, "interval") for one in headers]
    except InputError:
        if not layout.interval:
            raise
        return []
    return [interval for interval in stated if interval > 0]


def _geometry(headers: list[Strings]) -> Geometry:
    unit = headers[0].get("UNITS", "")
    size = size_of(unit, METRES)

    def location(header: Strings, key: str) -> complex:
        values = _numbers(header.get(key, ""))  # x, then perhaps y, then perhaps the elevation
        return complex(*values[:2]) * (size or 1) if 1 <= len(values) <= 3 else complex(np.nan)

    sources = [location(header, "SOURCE_LOCATION") for header in headers]
    known = [source for source in sources if not np.isnan(source)]
    return Geometry(
        np.array([location(header, "RECEIVER_LOCATION") for header in headers]),
        max(known, key=known.count, default=None),
        () if size else ("The headers name no unit of length, so their places were taken as m.",),
    )


def read_seg2(path: Path, layout: Layout) -> list[Traces]:
    values, headers = _unpack(path)
    types = [header.get("TRACE_TYPE", "").upper() for header in headers]
    auxiliary = {
        row: "an auxiliary trace" for row, one in enumerate(types) if _AUXILIARY.search(one)
    }
    if len(auxiliary) == len(types):
        auxiliary = {}
    used = [header for row, header in enumerate(headers) if row not in auxiliary]

    factors = np.array([[*_numbers(one.get("DESCALING_FACTOR", "")), 0][0] for one in headers])
    usual = np.median(factors[factors != 0]) if factors.any() else 1
    samples = side_by_side(path.name, values) * np.where(factors != 0, factors, usual)[:, None]
    samples[["DEAD" in one for one in types]] = 0
    try:
        delays = [_seconds(header, "DELAY", path.name, "delay") for header in headers]
    except InputError:
        if layout.delay is None:
            raise
        delays = [0] * len(headers)
    directions = [direction_of(one.get("REGISTRATION_DIRECTION", "")) for one in headers]
    directions = [one * (row not in auxiliary) for row, one in enumerate(directions)]
    if len(set(directions) - {""}) < 2 or directions.count("") > len(auxiliary):
        directions = []
    traces = Traces(
        path.name,
        path,
        tuple(one.get("CHANNEL_NUMBER") or str(n) for n, one in enumerate(headers, 1)),
        samples,
        np.array(delays, float),
        one_interval(path.name, _intervals(used, path.name, layout), layout.interval),
        ("",) * len(headers),
        stations=tuple(nth_of_each(directions)),
        directions=tuple(directions),
        auxiliary=auxiliary,
        geometry=_geometry(headers),
    )
    return [traces]
