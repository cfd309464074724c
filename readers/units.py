"""A column in SI units, whichever unit its header names."""

from collections.abc import Mapping

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.columns import Column
from karstwave.readers.names import key_of


def in_units(column: Column, factors: Mapping[str, float]) -> np.ndarray:
    """The column's numbers times its unit's factor. With no unit named, they are taken as SI."""
    known = {"": 1.0} | {key_of(unit): factor for unit, factor in factors.items()}
    if key_of(column.unit) not in known:
        choices = ", ".join(unit for unit in factors if unit.isascii())
        raise InputError(
            f"{column.source}: column '{column.name}' is in {column.unit}; use {choices}"
        )
    return column.numbers() * known[key_of(column.unit)]
