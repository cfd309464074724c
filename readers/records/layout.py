"""The layout file: what a record does not say about its sensors and its timing."""

import math
import unicodedata
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic import model_validator as rule

from karstwave.errors import InputError, ScenarioError
from karstwave.readers.tables import Column, read_table
from karstwave.scenario.files import read_toml, validated
from karstwave.scenario.section import Real, Section

STANDARD_GRAVITY = 9.80665  # m/s2
SECONDS = {"s": 1, "sec": 1, "seconds": 1, "秒": 1, "ms": 1e-3, "msec": 1e-3, "毫秒": 1e-3}
SECONDS |= {"us": 1e-6, "μs": 1e-6, "milliseconds": 1e-3, "microseconds": 1e-6}

METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "μm": 1e-6, "nm": 1e-9, "in": 0.0254}
METRES |= {"ft": 0.3048, "米": 1}
_ACCELERATIONS = {"acceleration": 1, "g": STANDARD_GRAVITY, "mg": STANDARD_GRAVITY / 1000}
_ACCELERATIONS |= {"gal": 0.01} | {
    length + per: size for length, size in METRES.items() for per in ("/s2", "/s/s", "s-2")
}
_VELOCITIES = {"velocity": 1} | {
    length + per: size for length, size in METRES.items() for per in ("/s", "s-1")
}
_COMPONENTS = {"z": "vertical", "v": "vertical", "up": "vertical", "r": "radial", "t": "transverse"}
_COLUMNS = {
    "name": ("name", "channel", "sensor", "通道"),
    "azimuth": ("azimuth", "angle", "方位角"),
    "component": ("component", "direction", "分量"),
    "units": ("units", "unit", "单位"),
}
_TEXT, _FOR_ALL = ("name", "component", "units"), ("interval", "delay")
_SIZES = {"x": METRES, "y": METRES, "interval": SECONDS, "delay": SECONDS}
_SIZES["azimuth"] = {"°": 1, "deg": 1, "degree": 1, "degrees": 1, "度": 1, "rad": 180 / math.pi}


def motion(unit: str) -> tuple[float, bool] | None:
    """The size of `unit` in m/s2 or m/s, and whether it is a velocity. None if it is neither."""
    spelt = unicodedata.normalize("NFKC", unit).casefold().replace("−", "-").replace("sec", "s")
    spelt = "".join(character for character in spelt if character not in " ^*·.")
    if spelt in _ACCELERATIONS:
        return _ACCELERATIONS[spelt], False
    return (_VELOCITIES[spelt], True) if spelt in _VELOCITIES else None


def _known_unit(unit: str) -> str:
    if unit and not motion(unit):
        raise ValueError(
            f'"{unit}" is not a unit of motion; use one such as "m/s2", "g" or "mm/s", or for '
            'volts and counts "acceleration" or "velocity"'
        )
    return unit


def _spelt_out(component: Any) -> Any:
    name = str(component).lower()
    return _COMPONENTS.get(name, name)


Units = Annotated[str, AfterValidator(_known_unit)]
Component = Annotated[
    Literal["vertical", "radial", "transverse", "x", "y"], BeforeValidator(_spelt_out)
]


class Channel(Section):
    """One channel of the records."""

    name: Annotated[str, BeforeValidator(str)] = Field(
        "", description="its name in the record, or its number from 1"
    )
    azimuth: Real | None = Field(None, ge=-360, le=360, description="degrees anticlockwise from +x")
    x: Real | None = Field(None, description="m from the hammer")
    y: Real | None = Field(None, description="m from the hammer")
    component: Component = "vertical"
    polarity: Literal[1, -1] | None = None
    units: Units = ""
    sensitivity: Real = Field(1.0, gt=0, description="recorded value for one of `units`")

    @rule(mode="after")
    def _is_somewhere(self) -> Self:
        if (self.x is None) != (self.y is None) or (self.x is None) == (self.azimuth is None):
            raise ValueError("give its place as azimuth, or else as both x and y")
        return self

    @property
    def bearing(self) -> float:
        if self.x is None or self.y is None:
            return self.azimuth or 0.0
        return math.degrees(math.atan2(self.y, self.x))

    @property
    def distance(self) -> float | None:
        return None if self.x is None or self.y is None else math.hypot(self.x, self.y)


class Layout(Section):
    """Every key is optional."""

    interval: Real | None = Field(None, ge=1e-7, le=0.1, description="between samples, s")
    delay: Real | None = Field(None, description="s from first contact to the first sample")
    time_unit: Literal["s", "ms", "us"] | None = None
    units: Units = ""
    polarity: Literal[1, -1] = 1
    natural_frequency: Real = Field(0.0, ge=0, le=1000, description="of the geophones, Hz")
    damping: Real = Field(0.7, gt=0, le=10, description="of the geophones, as a ratio")
    azimuths: tuple[Real, ...] = Field((), description="degrees anticlockwise from +x")
    components: tuple[Component, ...] = Field((), description="of each sensor, in order")
    channel: tuple[Channel, ...] = ()

    @rule(mode="after")
    def _places_given_once(self) -> Self:
        if self.channel and (self.azimuths or self.components):
            raise ValueError("give azimuths and components, or else [[channel]] tables, not both")
        return self


def numbers_in(
    column: Column, sizes: dict[str, float] | None, allow_missing: bool = False
) -> np.ndarray:
    """A column's numbers, times the size of its unit. With no `sizes`, any unit will do."""
    size = sizes.get(column.unit.casefold()) if sizes and column.unit else 1
    if size is None:
        raise InputError(
            f"{column.source}: column '{column.name}' is in {column.unit}; "
            f"use {', '.join(list(sizes or ())[:3])} or no unit"
        )
    return column.numbers(allow_missing) * size


def _from_table(path: Path, encoding: str | None) -> dict[str, Any]:
    """A table with a row for each channel, as the keys of a TOML layout."""
    table, rows = read_table(path, encoding), dict[str, list[Any]]()
    for key in (*Channel.model_fields, *_FOR_ALL):
        if (column := table.find(*_COLUMNS.get(key, [key]))) is None:
            continue
        if key in _TEXT:
            rows[key] = [text or None for text in column.texts()]
            continue
        values = numbers_in(column, _SIZES.get(key), allow_missing=True)
        rows[key] = [None if math.isnan(value) else value for value in values.tolist()]
    for column in table.columns:
        for key in get_close_matches(
            column.name.lower(), {*Channel.model_fields, *_FOR_ALL} - set(rows), 1, 0.8
        ):
            raise InputError(
                f"{table.source}: column '{column.name}' is unknown; did you mean {key}?"
            )
    if not rows.keys() & {"azimuth", "x"}:
        raise InputError(f"{table.source} needs a column azimuth, or x and y; {table.contents()}")
    keys: dict[str, Any] = {}
    for key in _FOR_ALL:
        if len(given := set(rows.pop(key, [])) - {None}) > 1:
            raise InputError(f"{table.source}: '{key}' must be the same for every channel")
        if given:
            keys[key] = given.pop()
    return keys | {
        "channel": [
            {key: value for key, value in zip(rows, row, strict=True) if value is not None}
            for row in zip(*rows.values(), strict=True)
        ]
    }


def read_layout(path: Path | None, encoding: str | None = None) -> Layout:
    """The layout in a TOML file or a table, or the default one. Raises InputError."""
    if path is None:
        return Layout()
    try:
        keys = read_toml(path) if path.suffix.lower() == ".toml" else _from_table(path, encoding)
        if not keys:
            raise InputError(f"{path.name} is empty")
        if isinstance(listed := keys.get("channel"), list):
            keys["channel"] = [
                validated(Channel, one, f"{path.name}, channel {number}")
                for number, one in enumerate(listed, 1)
            ]
        elif listed is not None:
            raise InputError(f"{path.name}: head each channel with [[channel]], in double brackets")
        return validated(Layout, keys, path.name)
    except ScenarioError as error:
        raise InputError(str(error)) from None
