"""Every unit that users' files may name, and its size in the unit that karstwave works in."""

import math
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.columns import Column

Sizes = Mapping[str, float]


@lru_cache(1024)
def _spelt(unit: str) -> str:
    """One spelling for "m/sec²", "M / S^2" and the like."""
    plain = unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold().replace("−", "-")
    return "".join(letter for letter in plain if letter not in " ^*·._").replace("/sec", "/s")


def _sizes(spellings: dict[str, float]) -> Sizes:
    """A size for each spelling. Commas part those of one unit, and messages give the first."""
    usual = {names.split(",")[0]: size for names, size in spellings.items()}
    return usual | {name: size for names, size in spellings.items() for name in names.split(",")}


FOOT = 0.3048  # m
US_SURVEY_FOOT = 1200 / 3937  # m
STANDARD_GRAVITY = 9.80665  # m/s2

METRES = _sizes(
    {
        "m,metre,metres,meter,meters,米": 1,
        "cm,centimetre,centimetres,centimeter,centimeters,厘米": 1e-2,
        "mm,millimetre,millimetres,millimeter,millimeters,毫米": 1e-3,
        "ft,foot,feet,英尺": FOOT,
        "ftUS,US ft,us-ft,ft-us,sft,US feet,survey feet,survey ft": US_SURVEY_FOOT,
        "US survey foot,US survey feet,US survey ft": US_SURVEY_FOOT,
        "in,inch,inches": 0.0254,
        "km,千米": 1e3,
        "um,μm": 1e-6,
        "nm": 1e-9,
    }
)
SECONDS = _sizes(
    {
        "s,sec,secs,second,seconds,秒": 1,
        "ms,msec,millisecond,milliseconds,毫秒": 1e-3,
        "us,μs,usec,μsec,microsecond,microseconds,微秒": 1e-6,
    }
)
DAYS = _sizes({"days,day,d,天": 1, "hours,hour,h,小时": 1 / 24, "weeks,week": 7})
DEGREES = _sizes(
    {
        "degrees,degree,deg,°,度": 1,
        "rad,radian,radians,弧度": 180 / math.pi,
        "gon,gons,grad,grads,gradians": 0.9,
    }
)
HERTZ = _sizes({"Hz,赫兹": 1, "kHz": 1e3})
NEWTONS = _sizes({"N": 1, "kN": 1e3, "MN": 1e6})
PASCALS = _sizes(
    {"MPa,N/mm2": 1e6, "kPa,kN/m2": 1e3, "Pa": 1, "GPa": 1e9, "psi": 6894.757, "ksi": 6894757}
)
RATIO = _sizes({"%": 0.01, "ratio": 1})
SPEEDS = _sizes(
    {f"{length}/s,{length}s-1": size for length, size in METRES.items()} | {"fps": FOOT, "米/秒": 1}
)
ACCELERATIONS = _sizes(
    {f"{length}/s2,{length}/s/s,{length}s-2": size for length, size in METRES.items()}
    | {"g": STANDARD_GRAVITY, "mg": STANDARD_GRAVITY / 1000, "gal": 0.01}
)


def size_of(unit: str, sizes: Sizes) -> float | None:
    """The size of `unit`, however it is spelt, or None if it is none of `sizes`."""
    spelt = _spelt(unit)
    return next((size for name, size in sizes.items() if _spelt(name) == spelt), None)


@lru_cache(64)
def motion(unit: str) -> tuple[float, bool] | None:
    """The size of `unit` in m/s2 or m/s, and whether it is a velocity. None if it is neither."""
    if not unit:
        return None
    if size := size_of(unit, {**ACCELERATIONS, "acceleration": 1}):
        return size, False
    size = size_of(unit, {**SPEEDS, "velocity": 1})
    return (size, True) if size else None


def column_size(column: Column, sizes: Sizes, default: float = 1) -> float:
    """The size of the unit in a column's header, or `default` if it names none."""
    size = size_of(column.unit, sizes) if column.unit else default
    if size is None:
        choices = ", ".join(list(sizes)[:4])
        raise InputError(
            f"{column.source}: column '{column.name}' is in {column.unit}; use {choices}"
        )
    return size


def in_units(column: Column, sizes: Sizes, allow_missing: bool = False) -> np.ndarray:
    """The column's numbers, times the size of its unit."""
    return column_size(column, sizes) * column.numbers(allow_missing)
