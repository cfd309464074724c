"""A borehole's log, as layers of shear-wave speed with a water table and a rockhead."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.borehole_levels import described_rockhead, stated_level
from karstwave.readers.cells import as_number
from karstwave.readers.names import key_of
from karstwave.readers.tables import Column, Table, read_table
from karstwave.readers.units import METRES, SPEEDS, column_size

MOST_ROWS = 10_000
DEEPEST = 1000  # m
REFUSAL = 50  # blows, at which a test is stopped
_SLOWEST = 20  # m/s
_FASTEST = 5000  # m/s

_TOP = "top", "top depth", "depth top", "from", "depth from", "from depth", "layer top", "层顶深度"
_BOTTOM = ["bottom", "bottom depth", "depth bottom", "base", "base depth", "depth base", "to"]
_BOTTOM += ["depth to", "to depth", "layer bottom", "层底深度"]
_DEPTH = "depth", "test depth", "depth bgl", "深度", "试验深度", "测试深度", "标贯深度"
_THICKNESS = "thickness", "layer thickness", "层厚", "厚度"
_VS = ["vs", "shear wave velocity", "shear wave speed", "shear velocity", "s wave velocity"]
_VS += ["剪切波速", "剪切波速度", "横波速度"]
_BLOWS = ["spt n", "n spt", "n", "spt", "n value", "spt n value", "n60", "spt n60", "blow count"]
_BLOWS += ["blows", "标贯击数", "实测击数", "击数"]
_HOLE = ["borehole", "borehole id", "borehole no", "hole", "hole id", "boring", "bh", "bh id"]
_HOLE += ["location id", "loca id", "孔号", "钻孔", "钻孔编号"]
_ELEVATION = "elev|^(rl|level|z)$|reducedlevel|标高|高程"
_MEANINGFUL = {"^vs\\d*$|(bh|hole|boring)\\d+$": "give one borehole, with one column of Vs or N"}

_RANGE = re.compile(r"([\d.,]+) ?(?:-|–|~|to) ?([\d.,]+)")
_INCREMENTS = re.compile(r"\d+ ?[-/,+] ?(\d+) ?[-/,+] ?(\d+)")  # the first only seats the sampler
_QUARTERS = re.compile(
    r"\d+ ?, ?\d+ ?/ ?(\d+(?: ?, ?\d+){3})"
)  # two to seat it, then four of 75 mm
_WHOLE_DRIVE = re.compile(r"(\d+) ?(?:/|for) ?(?:300(?: ?mm)?|30 ?cm|12 ?(?:in|\"|''))")
_WITH_DETAIL = re.compile(r"(?<=\d) ?\([\d ,/-]+\)$")  # as in "14 (2,3/3,3,4,4)"
_STOPPED = re.compile(
    r"(?:\d+ ?[-/,] ?)*?[>≥]?=? ?(\d+) ?(?:\+|(?:/|for) ?[\d.]+ ?(?:mm|cm|in|\"|'')?)?"
)


@dataclass(frozen=True)
class Borehole:
    tops: tuple[float, ...]  # m; the first is 0, and they rise
    vs: tuple[float, ...]  # m/s, from each top down
    water_table: float | None  # m deep
    rockhead: float | None  # m deep
    notes: tuple[str, ...]


def vs_from_blows(blows: np.ndarray) -> np.ndarray:
    """Shear-wave speed (m/s) from SPT N, by Imai and Tonouchi (1982) for all soils."""
    return 97.0 * np.maximum(blows, 1) ** 0.314


def _metres(column: Column, default: float = 1) -> float:
    """The size of a depth's unit, which may say that it is below ground level."""
    unit = re.sub(r"(?i)[ ,]*b\.?g\.?[ls]\.?$", "", column.unit)
    return column_size(replace(column, unit=unit), METRES, default)


def _ranges(column: Column) -> np.ndarray:
    """(2, row): the ends of cells such as "1.5-1.95". A single depth is both ends."""
    ends = []
    for index, text in enumerate(column.texts()):
        match = _RANGE.fullmatch(unicodedata.normalize("NFKC", text))
        parts = match.groups() if match else (text or "?!",) * 2
        ends.append([as_number(part.replace(",", "."), ".") for part in parts])
        if None in ends[-1]:
            raise column.fault(index, f"'{text[:40]}' is not a depth, or two such as 1.5-1.95")
    return np.array(ends, float).T


def _extents(table: Table) -> tuple[np.ndarray, list[Column], tuple[str, ...]]:
    """Each row's top and bottom (2, row) in m, the columns that give them, and notes.

    A test has the two equal. A bottom is NaN if the layer reaches to the next row.
    """
    top = table.find(*_TOP)
    bottom = table.find(*_BOTTOM)
    depth = table.find(*_DEPTH)
    thickness = table.find(*_THICKNESS)
    if depth and (top or bottom) and depth not in (top, bottom) and not (top and bottom):
        top, bottom = (top, depth) if top else (depth, bottom)
    if top:
        tops = top.numbers() * _metres(top, _metres(bottom) if bottom else 1)
        if not bottom:
            return np.array([tops, np.nan * tops]), [top], ()
        bottoms = bottom.numbers(allow_missing=True) * _metres(bottom, _metres(top))
        return np.array([tops, bottoms]), [top, bottom], ()
    if thickness and not bottom:
        sizes = thickness.numbers(allow_missing=True) * _metres(thickness)
        if np.isnan(sizes[:-1]).any():
            raise thickness.fault(int(np.isnan(sizes).argmax()), "the number is missing")
        return np.array([np.r_[0, sizes[:-1].cumsum()], sizes.cumsum()]), [thickness], ()
    if bottom:
        bottoms = bottom.numbers() * _metres(bottom)
        return np.array([np.r_[0, bottoms[:-1]], bottoms]), [bottom], ()
    if not depth:
        levels = [one.name for one in table.columns if re.search(_ELEVATION, key_of(one.name))]
        advice = f"; '{levels[0]}' is an elevation, so take it from the ground's" if levels else ""
        raise InputError(
            f"{table.source} needs a column depth, or top and bottom{advice}; {table.contents()}"
        )
    ends = _ranges(depth) if depth.kind != "number" else np.tile(depth.numbers(), (2, 1))
    ends *= _metres(depth)
    if ends[1].min() == 0:  # no test is made at the very surface
        note = f"{table.source}: as its depths start at 0, each was taken as the top of a layer."
        return np.array([ends[0], np.nan * ends[0]]), [depth], (note,)
    return ends, [depth], ()


def _downwards(extents: np.ndarray, column: Column) -> np.ndarray:
    """The order of the rows by depth. Raises InputError if they are not one hole's depths."""
    tops, bottoms = extents
    steps = np.diff(tops)
    is_upwards = (steps < 0).all() and re.search("depth|深", column.name.casefold())
    elevations = "give depths below the ground, and not elevations"
    faults = {
        f"a depth is negative; {elevations}": tops < 0,
        f"the bottom is above the top; {elevations}": bottoms < tops,
        f"this is over {DEEPEST} m deep; name the unit in the header": tops > DEEPEST,
        f"the depth falls; keep one borehole in a table, in order, and {elevations}": np.r_[
            False, (steps < 0) & (not is_upwards)
        ],
    }
    for problem, wrong in faults.items():
        if wrong.any():
            raise column.fault(int(wrong.argmax()), problem)
    return np.argsort(tops, kind="stable")


def _blow_count(column: Column, index: int, cell: str) -> tuple[float, bool]:
    """One cell's N, and whether the test was stopped, so that this is only a lower bound."""
    text = unicodedata.normalize("NFKC", cell).casefold().removeprefix("n").strip(" =")
    text = _WITH_DETAIL.sub("", text)
    if match := _WHOLE_DRIVE.fullmatch(text) or _QUARTERS.fullmatch(text):
        return sum(map(int, match[1].split(","))), False
    if (number := as_number(text.replace(",", "."), ".")) is not None and not number < 0:
        return number, False
    if text in ("woh", "wor", "wh", "wr"):  # it sank under the weight of the hammer or the rods
        return 0, False
    if text.rstrip(".") in ("r", "ref", "refusal", "反弹"):
        return REFUSAL, True
    if (match := _INCREMENTS.fullmatch(text)) and int(match[1]) < REFUSAL:
        return int(match[1]) + int(match[2]), False
    # A few blows with no unit or sign, as in "4/5", may be a test that lacks an increment.
    match = _STOPPED.fullmatch(text)
    if match and (re.search(r"[^\d\s,/-]", text) or int(match[1]) >= REFUSAL):
        return max(int(match[1]), REFUSAL), True
    raise column.fault(index, f"'{cell[:40]}' is not a blow count, such as 12, >50 or 50/75mm")


def _speeds(table: Table, depth: Column) -> tuple[np.ndarray, Column, tuple[str, ...]]:
    """Each row's shear-wave speed (m/s, or NaN), the column that gives it, and notes."""
    if (column := table.find(*_VS)) and any(column.texts()):
        if not column.unit and _metres(depth) not in (1, 0.01, 0.001):
            raise InputError(
                f"{table.source} has depths in {depth.unit}; head the speeds "
                f"'{column.name} (ft/s)' or '{column.name} (m/s)'"
            )
        speeds = column.numbers(allow_missing=True) * column_size(column, SPEEDS)
        if (wrong := (speeds < _SLOWEST) | (speeds > _FASTEST)).any():
            raise column.fault(
                int(wrong.argmax()),
                f"{speeds[wrong][0]:g} m/s is outside {_SLOWEST} to {_FASTEST} m/s; name the unit "
                "in the header, as in 'Vs (km/s)'",
            )
        return speeds, column, ()
    if not (column := table.find(*_BLOWS)) or not any(column.texts()):
        raise InputError(f"{table.source} needs values in a column Vs or SPT N; {table.contents()}")
    counts = [_blow_count(column, *cell) for cell in enumerate(column.texts())]
    blows, stopped = np.array(counts).T
    if (wrong := blows > 10 * REFUSAL).any():
        raise column.fault(int(wrong.argmax()), f"{blows[wrong][0]:g} is too many blows")
    notes = [
        f"{table.source}: Vs is 97 N^0.314 m/s (Imai and Tonouchi, 1982). This is a rough guide, "
        "which may be a third or more off at any one site, and does not hold in rock."
    ]
    if stopped.any():
        rows = ", ".join(map(str, np.array(table.rows)[stopped > 0][:12]))
        notes.append(
            f"{table.source}: the test was stopped in row {rows}. That counts as N = {REFUSAL}, "
            "or the blows given if they are more, so the ground there may be much stiffer."
        )
    return vs_from_blows(blows), column, tuple(notes)


def _boundaries(extents: np.ndarray) -> np.ndarray:
    """Where each row's layer starts: at its top or, after a gap, half-way across the gap."""
    tops, bottoms = extents
    above = np.fmin(bottoms[:-1], tops[1:])
    return np.r_[0, (above + tops[1:]) / 2].round(6)


def read_borehole(
    path: Path | str, encoding: str | None = None, sheet: str | None = None
) -> Borehole:
    """One borehole, from a table with a row for each test or layer. Raises InputError."""
    table = read_table(path, encoding, sheet)
    if len(table) > MOST_ROWS:
        raise InputError(f"{table.source} has {len(table):,} rows, and the limit is {MOST_ROWS:,}")
    hole = table.find(*_HOLE)
    if hole and len(set(hole.spellings()) - {""}) > 1:
        names = ", ".join([*dict.fromkeys(filter(None, hole.texts()))][:12])
        raise InputError(f"{table.source} holds boreholes {names}; keep the one nearest the piles")
    extents, depths, on_depths = _extents(table)
    order = _downwards(extents, depths[0])
    speeds, measured, on_speeds = _speeds(table, depths[0])

    known = order[np.isfinite(speeds[order])]
    is_test = extents[0, known] == extents[1, known]
    if (again := is_test[1:] & (np.diff(extents[0, known]) == 0)).any():
        raise depths[0].fault(int(known[1:][again][0]), "this depth is given twice")
    # Of two rows that start at one depth, as in a profile drawn in steps, the later one holds.
    layers = dict(zip(_boundaries(extents[:, known]).tolist(), speeds[known].tolist(), strict=True))

    size = _metres(depths[0])
    water, wet, on_water = stated_level(table, "water table", size)
    rockhead, hard, on_rock = stated_level(table, "rockhead", size)
    if rockhead is None:
        rockhead, hard, described = described_rockhead(table, order, _boundaries(extents[:, order]))
        on_rock += described
    unused = table.unused([hole, *depths, measured, wet, hard], _MEANINGFUL)
    notes = (*table.notes, *on_depths, *on_speeds, *on_water, *on_rock, *unused)
    return Borehole(tuple(layers), tuple(layers.values()), water, rockhead, notes)
