"""The layout file: what a record does not say about its sensors and its timing."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr
from pydantic import model_validator as rule

from karstwave.errors import InputError, ScenarioError
from karstwave.readers.records.channel_names import DIRECTIONS
from karstwave.readers.records.layout_table import read_layout_table
from karstwave.readers.records.record import MOST_CHANNELS
from karstwave.readers.units import motion
from karstwave.scenario.files import read_toml, validated
from karstwave.scenario.section import Real, Section


def _known_unit(unit: str) -> str:
    if unit and not motion(unit):
        raise ValueError(
            f'"{unit}" is not a unit of motion; use one such as "m/s2", "g" or "mm/s", or for '
            'volts and counts "acceleration" or "velocity"'
        )
    return unit


def _spelt_out(component: Any) -> Any:
    name = str(component).lower()
    return DIRECTIONS.get(name, name)


Units = Annotated[str, AfterValidator(_known_unit)]
Component = Annotated[
    Literal["vertical", "radial", "transverse", "x", "y"], BeforeValidator(_spelt_out)
]
_Name = Annotated[str, BeforeValidator(str)]
_Length = Annotated[Real, Field(ge=-1e7, le=1e7)]


class Channel(Section):
    """One channel of the records."""

    name: _Name = Field("", description="its name in the record, or its number from 1")
    azimuth: Real | None = Field(None, ge=-360, le=360, description="degrees anticlockwise from +x")
    offset: _Length | None = Field(None, description="m from the blow, along a line or `azimuth`")
    x: _Length | None = Field(None, description="m from the hammer")
    y: _Length | None = Field(None, description="m from the hammer")
    component: Component | None = None
    polarity: Literal[1, -1] | None = None
    units: Units = ""
    sensitivity: Real = Field(1.0, gt=0, description="recorded value for one of `units`")

    @rule(mode="after")
    def _is_somewhere(self) -> Self:
        is_polar = self.azimuth is not None or self.offset is not None
        if (self.x is None) != (self.y is None) or (self.x is not None) == is_polar:
            raise ValueError("give its place as azimuth or offset, or else as both x and y")
        if self.azimuth is not None and (self.offset or 0) < 0:
            raise ValueError("beside an azimuth, an offset cannot be negative")
        return self

    @property
    def place(self) -> tuple[float, float | None]:
        """Its azimuth (degrees) from the default blow, and its distance (m) if that is given."""
        if self.x is not None and self.y is not None:
            return math.degrees(math.atan2(self.y, self.x)), math.hypot(self.x, self.y)
        if self.offset is not None and self.azimuth is None:
            return 180.0 * (self.offset < 0), abs(self.offset)
        return self.azimuth or 0.0, self.offset


class ShotPosition(Section):
    """Where on a line one record's blow was."""

    record: _Name = Field(description="its file's name or stem, or its sheet")
    position: _Length = Field(description="m along the line, on the axis of the offsets")


class Layout(Section):
    """Every key is optional."""

    interval: Real | None = Field(None, ge=1e-7, le=0.1, description="between samples, s")
    delay: Real | None = Field(None, description="s from first contact to the first sample")
    time_unit: Literal["s", "ms", "us"] | None = None
    units: Units = ""
    polarity: Literal[1, -1] = 1
    natural_frequency: Real = Field(0.0, ge=0, le=1000, description="of the geophones, Hz")
    damping: Real = Field(0.7, gt=0, le=10, description="of the geophones, as a ratio")
    azimuths: tuple[Real, ...] = Field(
        (), max_length=MOST_CHANNELS, description="degrees anticlockwise from +x"
    )
    offsets: tuple[_Length, ...] = Field(
        (), max_length=MOST_CHANNELS, description="m from the blow, along a line"
    )
    components: tuple[Component, ...] = Field((), description="of each sensor, in order")
    channel: tuple[Channel, ...] = ()
    shot: tuple[ShotPosition, ...] = ()
    _notes: tuple[str, ...] = PrivateAttr(())

    @rule(mode="after")
    def _places_given_once(self) -> Self:
        if self.channel and (self.azimuths or self.offsets or self.components):
            raise ValueError(
                "give azimuths or offsets and components, or else [[channel]] tables, not both"
            )
        both = self.azimuths and self.offsets
        if both and (len(self.azimuths) != len(self.offsets) or min(self.offsets) < 0):
            raise ValueError("beside azimuths, offsets must give a positive distance for each")
        if len(set(self.components)) < len(self.components):
            raise ValueError("components are those of one sensor, so list each once")
        return self

    @rule(mode="after")
    def _shots_are_on_a_line(self) -> Self:
        if self.shot and any(one.place[1] is None for one in (*self.channel, *self.sensors)):
            raise ValueError("[[shot]] moves the blow along a line, so give the sensors' offsets")
        names = [shot.record.casefold() for shot in self.shot]
        if len(set(names)) < len(names):
            raise ValueError(f"two [[shot]] tables name '{max(names, key=names.count)}'")
        return self

    @property
    def sensors(self) -> list[Channel]:
        """A place for each of `azimuths` or `offsets`."""
        return [
            Channel(
                azimuth=self.azimuths[index] % 360 if self.azimuths else None,
                offset=self.offsets[index] if self.offsets else None,
            )
            for index in range(len(self.azimuths or self.offsets))
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the layout's file holds that is not used."""
        idle = "damping" in self.model_fields_set and not self.natural_frequency
        return self._notes + ("The layout's `damping` needs a `natural_frequency`.",) * idle


_LISTS: dict[str, type[Section]] = {"channel": Channel, "shot": ShotPosition}


def read_layout(path: Path | None, encoding: str | None = None) -> Layout:
    """The layout in a TOML file or a table, or the default one. Raises InputError."""
    if path is None:
        return Layout()
    try:
        is_toml = path.suffix.lower() == ".toml"
        keys, notes = (read_toml(path), ()) if is_toml else read_layout_table(path, encoding)
        if not keys:
            raise InputError(f"{path.name} is empty")
        for key, model in _LISTS.items():
            if not isinstance(listed := keys.get(key, []), list):
                raise InputError(f"{path.name}: head each {key} with [[{key}]], in double brackets")
            keys[key] = [
                validated(model, one, f"{path.name}, {key} {number}")
                for number, one in enumerate(listed, 1)
            ]
        layout = validated(Layout, keys, path.name)
    except ScenarioError as error:
        raise InputError(str(error)) from None
    layout._notes = notes
    return layout
