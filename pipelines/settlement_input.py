"""Monitoring records as points with readings, from any of the ways that surveyors lay them out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from karstwave.errors import InputError
from karstwave.models.settlement.example import synthetic_readings
from karstwave.models.settlement.site import FEWEST_READINGS, Point
from karstwave.pipelines.study_run import StudyRun, listed
from karstwave.pipelines.study_settings import SettlementSettings
from karstwave.readers.cells import as_moment, as_number, kind_of
from karstwave.readers.names import key_of, split_unit
from karstwave.readers.sheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from karstwave.readers.tables import Column, Table, read_tables

MOST_READINGS, MOST_POINTS = 100_000, 1000
_DATE = "date", "datetime", "timestamp", "日期", "观测日期", "监测日期", "观测时间", "监测时间"
_ELAPSED = "day", "days", "elapsed days", "elapsed", "time", "t", "天数", "累计天数", "时间", "历时"
_POINT = (
    "point",
    "point id",
    "point name",
    "station",
    "测点",
    "测点编号",
    "点号",
    "监测点",
    "测点号",
)
_NOT_READINGS = re.compile(
    r"rate|speed|veloc|increm|daily|alarm|limit|elevation|fill|load|temp|^(no|id|index|reading)$"
    r"|速率|速度|本次|单次|报警|预警|控制|高程|填土|荷载|温度|序号|期数|次数|天数|间隔"
)
_READINGS = [  # the surest names first
    re.compile(r"cumul|accum|total|alltime|累计|累积|累計"),
    re.compile(r"settle|subsid|displace|deform|沉降|位移|变形"),
]
_MILLIMETRES = {
    "mm": 1,
    "毫米": 1,
    "cm": 10,
    "厘米": 10,
    "m": 1000,
    "米": 1000,
    "in": 25.4,
    "ft": 304.8,
}
_DAYS = {"": 1, "d": 1, "day": 1, "days": 1, "天": 1, "h": 1 / 24, "hours": 1 / 24, "weeks": 7}
_EPOCH = np.datetime64("1970-01-01T00:00:00")


@dataclass(frozen=True)
class Monitoring:
    points: list[Point]  # in the natural order of their names
    is_dated: bool  # days count from 1970; otherwise they are the table's own

    def when(self, day: float | None) -> str | float | None:
        """A day as the user knows it: a date, or a number of days."""
        if day is None or not self.is_dated:
            return day and round(day, 2)
        return str(_EPOCH + round(day * 1440) * 60)[:16].replace("T", " ").removesuffix(" 00:00")

    def day_of(self, text: str, settings: SettlementSettings) -> float:
        day = None if self.is_dated else as_number(text, ".")
        if self.is_dated and (moment := as_moment(text, settings.date_order or "ymd")):
            day = (np.datetime64(moment) - _EPOCH) / np.timedelta64(1, "D")
        if day is None or np.isnan(day):
            kind = "date, such as 2024-01-31" if self.is_dated else "number of days"
            raise InputError(f"--final-from '{text}' is not a {kind}")
        return float(day)


class _Times(NamedTuple):
    column: Column | None
    days: np.ndarray
    is_dated: bool


def read_monitoring(run: StudyRun, settings: SettlementSettings) -> Monitoring:
    reader, tables = _Reader(run, settings), list(_tables(run, settings))
    parts = [part for name, table in tables for part in reader.parts(name, table)]
    if len(reader.datings) > 1:
        raise InputError("some tables have dates and others have day numbers; give them all dates")
    readings = pd.concat(parts, ignore_index=True)
    if len(readings) > MOST_READINGS or readings["point"].nunique() > MOST_POINTS:
        raise InputError(
            f"the limit is {MOST_READINGS:,} readings and {MOST_POINTS:,} points at once, and the "
            f"input has {len(readings):,} and {readings['point'].nunique():,}"
        )
    if reader.unitless:
        run.warn("The readings have no unit, so they are taken as mm. See --unit.")
    return Monitoring(_points(run, readings), True in reader.datings)


def _tables(run: StudyRun, settings: SettlementSettings) -> Iterator[tuple[str, Table]]:
    """Each table, with the name of its point if it has only one."""
    if run.path is None:
        yield "synthetic", run.read(synthetic_readings)
        return
    files = _files_in(run.path) if run.path.is_dir() else [run.path]
    if len({file.stem for file in files}) < len(files):
        raise InputError(
            f"{run.path} has tables that differ only in their ending; keep one of each"
        )
    for file in files:
        tables = read_tables(file, settings.encoding, settings.sheet)
        for table in tables:
            sheet = table.name if len(files) == 1 else f"{file.stem} {table.name}"
            yield sheet if len(tables) > 1 else file.stem, run.accept(table)


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in TEXT_SUFFIXES + WORKBOOK_SUFFIXES
        and not file.name.lower().startswith((".", "~$", "readme", "licen"))
    ]
    if not 0 < len(files) <= MOST_POINTS:
        raise InputError(f"{folder} has {len(files)} tables, and 1 to {MOST_POINTS:,} are needed")
    return files


class _Reader:
    def __init__(self, run: StudyRun, settings: SettlementSettings) -> None:
        self.run, self.settings = run, settings
        self.datings: set[bool] = set()
        self.unitless = False

    def parts(self, name: str, table: Table) -> Iterator[pd.DataFrame]:
        """Readings with the columns point, day, value, source and row."""
        group = self._point_column(table)
        names = None if group is None else self._names(group)
        dated = [
            each for each in table.columns if each.headers and kind_of(each.headers[-1]) == "date"
        ]
        if len(dated) >= FEWEST_READINGS:  # a row for each point, and a column for each survey
            names = names or self._names(table.columns[0])
            header = [column.headers[-1] for column in dated]
            rows = [table.rows[0] - 1] * len(dated)
            days = self._dates(replace(dated[0], load=header.copy, rows=rows, name="dates"))
            self.datings.add(True)
            for column, day in zip(dated, days, strict=True):
                yield self._part(names, day, column)
            return
        times = self._times(table)
        self.datings.add(times.is_dated)
        columns = self._value_columns(table, [times.column, group])
        labels = [_point_name(column) for column in columns]
        if len(set(labels)) < len(labels):
            raise InputError(
                f"{table.source}: {listed(labels)} repeat a name; choose with --target"
            )
        for column, label in zip(columns, labels, strict=True):
            point = (names or name) if len(columns) == 1 else label
            if names and len(columns) > 1:
                point = [f"{each} {label}" for each in names]
            part = self._part(point, times.days, column)
            if times.column and (undated := part["day"].isna() & part["value"].notna()).any():
                raise times.column.fault(int(undated.argmax()), "the reading has no date")
            yield part

    def _part(self, point: str | list[str], days: np.ndarray, column: Column) -> pd.DataFrame:
        unit = self.settings.unit or column.unit.lower()
        self.unitless |= not unit
        if unit and unit not in _MILLIMETRES:
            raise InputError(
                f"{column.source}: '{column.name}' is in {column.unit}, which is no length; "
                "choose the readings with --target, or give --unit"
            )
        values = column.numbers(allow_missing=True) * _MILLIMETRES.get(unit, 1)
        place = {"source": column.source, "row": column.rows}
        return pd.DataFrame({"point": point, "day": days, "value": values} | place)

    def _point_column(self, table: Table) -> Column | None:
        if self.settings.group:
            return table.column(self.settings.group)
        texts = [column for column in table.columns if column.kind == "text"]
        return table.find(*_POINT) or (
            texts[0] if len(texts) == 1 and not table.has_header else None
        )

    def _names(self, column: Column) -> list[str]:
        names = column.texts()
        if "" in names:
            raise column.fault(names.index(""), "the point has no name")
        return names

    def _dates(self, column: Column) -> np.ndarray:
        return (column.dates(self.settings.date_order) - _EPOCH) / np.timedelta64(1, "D")

    def _times(self, table: Table) -> _Times:
        dates = [column for column in table.columns if column.kind == "date"]
        if self.settings.date:
            column = table.column(self.settings.date)
        elif found := table.find(*_DATE) or (
            dates[0] if len(dates) == 1 else table.find(*_ELAPSED)
        ):
            column = found
        elif dates or len(table.columns) > 1:
            raise InputError(
                f"{table.source}: name the column of dates or days with --date; {table.contents()}"
            )
        else:
            self.run.warn(f"{table.source} has no dates, so its readings are taken as daily.")
            return _Times(None, np.arange(1.0, len(table) + 1), False)
        # Day numbers are small; spreadsheet serial dates and 20240131 are not.
        if column.kind != "number" or np.nanmin(column.numbers(allow_missing=True)) > 15_000:
            return _Times(column, self._dates(column), True)
        if column.unit.lower() not in _DAYS:
            raise InputError(f"{table.source}: give '{column.name}' in days, not in {column.unit}")
        return _Times(
            column, column.numbers(allow_missing=True) * _DAYS[column.unit.lower()], False
        )

    def _value_columns(self, table: Table, taken: list[Column | None]) -> list[Column]:
        if self.settings.target:
            return [table.column(name) for name in self.settings.target]
        keys = {
            column: key_of(" ".join(column.headers[-2:]) if column.headers else column.name)
            for column in table.columns
            if column not in taken and not _NOT_READINGS.search(key_of(column.name))
        }
        for pattern in _READINGS:
            if named := [column for column, key in keys.items() if pattern.search(key)]:
                return [column for column in named if column.kind == "number"] or named
        numeric = [column for column in keys if column.kind == "number"]
        if not numeric or (len(numeric) > 1 and (taken[1] or not table.has_header)):
            raise InputError(
                f"{table.source}: name the column of cumulative settlement with --target; "
                + table.contents()
            )
        if len(numeric) > 1:
            names = listed(column.name for column in numeric)
            self.run.warn(f"{table.source}: each of {names} is taken as a point. See --target.")
        return numeric


def _point_name(column: Column) -> str:
    """A column's name without the words that only say it holds readings."""
    words = r"(?i)cumulative|total|settlement|displacement|累[计积]|沉降[量值]?"
    names = [re.sub(words, "", split_unit(part)[0]).strip(" _-") for part in column.headers[::-1]]
    return next(filter(None, names), column.name)


def _natural(point: Point) -> str:
    """Sorts P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), point.name)


def _points(run: StudyRun, readings: pd.DataFrame) -> list[Point]:
    """Sort each point's readings, and say which of them cannot be used."""

    def report(rows: pd.DataFrame, problem: str) -> None:
        for source, found in rows.groupby("source", sort=False):
            run.warn(f"{source}: {problem} in rows {listed(found['row'].unique())}.")

    report(readings[readings["value"].isna()], "a missing reading is skipped")
    readings = readings.dropna(subset="value")
    repeated = readings.duplicated(["point", "day", "value"])
    report(readings[repeated], "a repeated reading counts once")
    readings = readings[~repeated].sort_values(["point", "day"], kind="stable")
    if (clashes := readings.duplicated(["point", "day"], keep=False)).any():
        one, other = readings[clashes].head(2).itertuples()
        raise InputError(
            f"{one.source}, row {one.row} and {other.source}, row {other.row} give point "
            f"'{one.point}' two readings at one time; remove one, or name the points with --group"
        )
    points = [
        Point(str(name), rows["day"].to_numpy(), rows["value"].to_numpy())
        for name, rows in readings.groupby("point")
    ]
    short = [point.name for point in points if len(point.days) < FEWEST_READINGS]
    if len(short) == len(points):
        raise InputError(f"no point has the {FEWEST_READINGS} readings that a forecast needs")
    if short:
        run.warn(f"Points with under {FEWEST_READINGS} readings are left out: {listed(short)}.")
    points = sorted((each for each in points if each.name not in short), key=_natural)
    copies = defaultdict(list)
    for point in points:
        copies[point.values.tobytes()].append(point.name)
    for names in copies.values():
        if len(names) > 1:
            run.warn(f"Points {listed(names)} have the same readings; is one a copy?")
    return points
