"""Which columns of a monitoring table hold the times, the points and the readings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from karstwave.errors import InputError
from karstwave.models.settlement.site import FEWEST_READINGS
from karstwave.pipelines.studies.run import StudyRun, listed
from karstwave.pipelines.studies.settings import SettlementSettings
from karstwave.readers.cells import kind_of
from karstwave.readers.names import key_of, split_unit
from karstwave.readers.tables import Column, Table
from karstwave.readers.units import DAYS, METRES, in_units, size_of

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
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::[\d.]+)?")
_LARGEST = 1e6  # mm
EPOCH = np.datetime64("1970-01-01T00:00:00")


class _Times(NamedTuple):
    column: Column | None
    days: np.ndarray
    is_dated: bool


def has_times(table: Table) -> bool:
    """False for such tables as a list of coordinates."""
    kinds = [kind for each in table.columns for kind in (each.kind, *map(kind_of, each.headers))]
    return "date" in kinds or table.find(*_DATE, *_ELAPSED) is not None


class ReadingsFinder:
    """Takes readings from table after table, and remembers what they must have in common."""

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
            self._list_unused(table, [group or table.columns[0], *dated])
            for column, day in zip(dated, days, strict=True):
                yield self._part(names, day, column)
            return
        times = self._times(table)
        self.datings.add(times.is_dated)
        columns = self._value_columns(table, [times.column, group])
        clock = _clock_column(table) if times.is_dated else None
        self._list_unused(table, [times.column, clock, group, *columns])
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

    def _list_unused(self, table: Table, used: list[Column | None]) -> None:
        if unused := [column.name for column in table.besides(used)]:
            self.run.warn(
                f"These columns are not taken as readings: {listed(unused)}. See --target."
            )

    def _part(self, point: str | list[str], days: np.ndarray, column: Column) -> pd.DataFrame:
        unit = self.settings.unit or column.unit.lower()
        self.unitless |= not unit
        if not (size := size_of(unit or "mm", METRES)):
            raise InputError(
                f"{column.source}: '{column.name}' is in {column.unit}, which is no length; "
                "choose the readings with --target, or give --unit"
            )
        values = column.numbers(allow_missing=True) * round(1000 * size, 9)
        for index in np.flatnonzero(np.abs(values) > _LARGEST)[:1].tolist():
            raise column.fault(index, f"{values[index]:g} mm is too large to be a settlement")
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
        return (column.dates(self.settings.date_order) - EPOCH) / np.timedelta64(1, "D")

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
            days = self._dates(column)
            return _Times(column, days + _times_of_day(table) * (days % 1 == 0), True)
        return _Times(column, in_units(column, DAYS, allow_missing=True), False)

    def _value_columns(self, table: Table, taken: list[Column | None]) -> list[Column]:
        if self.settings.target:
            return [table.column(name) for name in self.settings.target]
        numeric = [
            column for column in table.columns if column not in taken and _is_numeric(column)
        ]
        likely = [column for column in numeric if not _NOT_READINGS.search(key_of(column.name))]
        for pattern in _READINGS:
            if chosen := [
                each for each in likely if pattern.search(key_of("".join(each.headers[-2:])))
            ]:
                break
        else:
            chosen = likely
            if not chosen or (len(chosen) > 1 and (taken[1] or not table.has_header)):
                raise InputError(
                    f"{table.source}: name the column of cumulative settlement with --target; "
                    + table.contents()
                )
            if len(chosen) > 1:
                names = listed(column.name for column in chosen)
                self.run.warn(f"Each of the columns {names} is taken as a point. See --target.")
        return chosen


def _is_numeric(column: Column) -> bool:
    """Also true of "4.2 mm", so that such a column gets an error and is not passed over."""
    return column.kind == "number" or bool(re.fullmatch(r"[-+]?\d+\.\d+ ?\w+", column.texts()[-1]))


def _clock_column(table: Table) -> Column | None:
    """The column of clock times beside the dates, if there is one."""
    texts = (column for column in table.columns if column.kind == "text")
    return next(
        (one for one in texts if all(_CLOCK.fullmatch(text or "0:00") for text in one.texts())),
        None,
    )


def _times_of_day(table: Table) -> np.ndarray | float:
    """Each row's clock time as a fraction of a day, or 0."""
    if not (column := _clock_column(table)):
        return 0.0
    clocks = [_CLOCK.fullmatch(text or "0:00") for text in column.texts()]
    return np.array([int(each[1]) / 24 + int(each[2]) / 1440 for each in clocks if each])


def _point_name(column: Column) -> str:
    """A column's name without the words that only say it holds readings."""
    words = r"(?i)cumulative|total|settlement|displacement|累[计积]|沉降[量值]?"
    names = [re.sub(words, "", split_unit(part)[0]).strip(" _-") for part in column.headers[::-1]]
    return next(filter(None, names), column.name)
