"""A user's table of cavities to solve."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError

from karstwave.errors import InputError
from karstwave.readers.tables import read_table
from karstwave.readers.units import in_units
from karstwave.scenario.cavity import Cavity
from karstwave.scenario.settings import MOST_CASES

_NAMES = {
    "offset": ("offset", "偏移距", "水平距离"),
    "cover": ("cover", "埋深", "顶板厚度"),
    "diameter": ("diameter", "直径", "洞径"),
}
_METRES = {"m": 1, "米": 1, "cm": 0.01, "厘米": 0.01, "mm": 1e-3, "毫米": 1e-3, "ft": 0.3048}


def read_cavities(path: Path | str) -> tuple[list[Cavity], tuple[str, ...]]:
    """A cavity for each row, and notes on any rows that were not taken as data."""
    table = read_table(path)
    if len(table) > MOST_CASES:
        raise InputError(f"{table.source} has {len(table)} rows, and the limit is {MOST_CASES}")
    columns = {key: table.column(*names) for key, names in _NAMES.items()}
    rows, cavities = np.transpose([in_units(one, _METRES) for one in columns.values()]), []
    for index, row in enumerate(rows.tolist()):
        try:
            cavities.append(Cavity(**dict(zip(columns, row, strict=True))))
        except ValidationError as error:
            fault = error.errors()[0]
            problem = fault["msg"].removeprefix("Value error, ").replace("Input", "in m, it")
            raise columns[str(fault["loc"][0])].fault(index, problem) from None
    return cavities, table.notes
