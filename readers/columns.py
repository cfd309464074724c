"""One column of a user's table, as numbers, dates or labels, with errors that say where."""

import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import get_args

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.cells import (
    Cell,
    DateOrder,
    Kind,
    as_moment,
    as_number,
    as_text,
    decimal_marks,
    kind_of,
)


@dataclass(frozen=True, eq=False)
class Column:
    source: str  # the file, and the sheet if there are several
    number: int  # counted from 1, as in the file
    name: str  # the header without its unit; "column 3" if there is none
    unit: str  # as written, or ""
    headers: tuple[str, ...]  # as written, from the top header row down
    kind: Kind  # what most of its cells hold
    rows: Sequence[int] = field(repr=False)  # each cell's row in the file, counted from 1
    load: Callable[[], Sequence[Cell]] = field(repr=False)
    table_marks: Callable[[], set[str]] = field(repr=False)  # decimal marks proven by any column
    parsed: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def cells(self) -> Sequence[Cell]:
        return self.load()

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def fault(self, index: int, problem: str) -> InputError:
        """An error about the cell at `index` that names its file, row and column."""
        column = f"column '{self.name}'" if self.headers else self.name
        return InputError(f"{self.source}, row {self.rows[index]}, {column}: {problem}")

    def numbers(self, allow_missing: bool = False) -> np.ndarray:
        """The column as finite floats. Empty cells, "n/a" and the like are NaN if allowed."""
        values = (self._numbers if self.parsed is None else self.parsed).copy()
        faulty = np.isinf(values) if allow_missing else ~np.isfinite(values)
        if faulty.any():
            index = int(faulty.argmax())
            is_missing = np.isnan(values[index])
            raise self.fault(index, "the number is " + ("missing" if is_missing else "infinite"))
        return values

    @cached_property
    def _numbers(self) -> np.ndarray:
        if "," not in self.table_marks() and "_" not in "".join(map(str, self.cells)):
            with suppress(ValueError, TypeError):  # most columns hold nothing but plain numbers
                return np.array(self.cells, float)
        marks = decimal_marks(self.cells) or self.table_marks()
        values = np.empty(len(self.cells))
        for index, cell in enumerate(self.cells):
            readings = {as_number(cell, mark) for mark in marks or ".,"} - {None}
            if len(readings) > 1 and not marks and "," not in str(cell):
                readings = {as_number(cell, ".")}  # with no comma in sight, 1.234 is not 1234
            if not readings:
                raise self.fault(index, f"'{_short(cell)}' is not a number")
            if len(readings) > 1:
                raise self.fault(
                    index,
                    f"'{cell}' may have a decimal mark or a thousands mark; "
                    "save the numbers with decimal points and no thousands marks",
                )
            values[index] = readings.pop()
        return values

    def texts(self) -> list[str]:
        """The column as labels, with "" for a missing one."""
        return ["" if kind_of(cell) == "empty" else as_text(cell) for cell in self.cells]

    def spellings(self) -> list[str]:
        """Labels in one spelling, so that "Kobe" and "KOBE", or 7.5 and "7,50", are the same."""
        keys = []
        for text in self.texts():
            number = as_number(text.replace(",", "."), ".") if text else None
            spelling = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
            keys.append(spelling.rstrip(".。") if number is None else f"{number:.15g}")
        return keys

    def dates(self, order: DateOrder | None = None) -> np.ndarray:
        """The column as datetime64[s], with NaT for a missing date.

        Without `order`, dates such as 01/02/2024 take the only order that suits the whole column.
        """
        distinct = [cell for cell in dict.fromkeys(self.cells) if kind_of(cell) != "empty"]
        year_leads = all(isinstance(cell, date) or str(cell)[:4].isdigit() for cell in distinct)
        orders = (order or "ymd",) if order or year_leads else get_args(DateOrder)
        readings = [{cell: as_moment(cell, each) for cell in distinct} for each in orders]
        best = max(readings, key=lambda reading: sum(map(bool, reading.values())))
        rivals = [reading for reading in readings if all(reading.values())]
        for index, cell in enumerate(self.cells):
            if cell in best and best[cell] is None:
                raise self.fault(index, f"'{_short(cell)}' is not a date, such as 2024-01-31")
        for index, cell in enumerate(self.cells):
            if len({reading.get(cell) for reading in rivals}) > 1:
                raise self.fault(
                    index,
                    f"the order of day, month and year in '{cell}' is unclear; "
                    "give --date-order dmy, mdy or ymd, or write dates as 2024-01-31",
                )
        return np.array([best.get(cell) for cell in self.cells], "datetime64[s]")


def _short(cell: Cell) -> str:
    text = str(cell)
    return text if len(text) <= 40 else text[:37] + "..."
