"""The site table: where each record's pile is."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.records.layout import METRES, numbers_in
from karstwave.readers.tables import Table, read_table

_EQUATOR, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84, m
_WIDEST = 20_000  # m across, for a site in degrees to be taken as flat


@dataclass(frozen=True)
class Pile:
    name: str
    position: complex  # m: east + i north
    bearing: float  # of the ring's +x, in degrees clockwise from north
    records: tuple[str, ...]  # as the table names them

    @property
    def turn(self) -> complex:
        """Multiplies x + iy, as seen from the pile, into east + i north."""
        return complex(np.exp(1j * math.radians(90 - self.bearing)))


@dataclass(frozen=True)
class Site:
    piles: tuple[Pile, ...]
    origin: complex | None  # longitude + i latitude of position 0, if the table is in degrees
    notes: tuple[str, ...]

    def coordinates(self, position: complex) -> list[float]:
        """A position in the table's own terms: easting and northing, or longitude and latitude."""
        if self.origin is None:
            return [round(position.real, 2), round(position.imag, 2)]
        east, north = _metres_a_degree(self.origin.imag)
        longitude = (self.origin.real + position.real / east + 180) % 360 - 180
        return [round(longitude, 8), round(self.origin.imag + position.imag / north, 8)]


def _metres_a_degree(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    across = math.radians(_EQUATOR) / math.sqrt(squeeze)
    return across * math.cos(math.radians(latitude)), across * (1 - _ECCENTRICITY_SQUARED) / squeeze


def _positions(table: Table) -> tuple[np.ndarray, complex | None]:
    east, north = (
        table.find("easting", "east", "e", "x", "东坐标"),
        ("northing", "north", "n", "y", "北坐标"),
    )
    if east is not None:
        return numbers_in(east, METRES) + 1j * numbers_in(table.column(*north), METRES), None
    if (along := table.find("longitude", "lon", "long", "lng", "经度")) is None:
        raise InputError(
            f"{table.source} needs the columns easting and northing, or longitude and latitude; "
            f"{table.contents()}"
        )
    up = table.column("latitude", "lat", "纬度")
    longitude, latitude = along.numbers(), up.numbers()
    for column, wrong in ((along, np.abs(longitude) > 360), (up, np.abs(latitude) > 89)):
        if wrong.any():
            raise column.fault(int(wrong.argmax()), "this is no place on Earth, in degrees")
    size = _metres_a_degree(latitude[0])
    eastwards = (longitude - longitude[0] + 180) % 360 - 180
    positions = eastwards * size[0] + 1j * (latitude - latitude[0]) * size[1]
    if (far := np.abs(positions) > _WIDEST).any():
        raise along.fault(
            int(far.argmax()), f"this pile is over {_WIDEST // 1000} km from the first"
        )
    return positions, complex(longitude[0], latitude[0])


def read_site(path: Path, encoding: str | None = None) -> Site:
    """A table with a row for each record. Rows of one pile are its repeated blows."""
    table = read_table(path, encoding)
    names = table.find("pile", "pile id", "pile no", "name", "id", "桩号")
    files = table.find("record", "file", "filename", "记录", "文件")
    if (names := names or files) is None:
        raise InputError(f"{table.source} needs a column record or pile; {table.contents()}")
    positions, origin = _positions(table)
    turned = table.find("bearing", "方位角")
    bearings = np.nan_to_num(turned.numbers(True), nan=90) if turned else np.full(len(table), 90.0)

    piles: dict[str, Pile] = {}
    seen = set()
    rows = zip(names.texts(), (files or names).texts(), positions, bearings, strict=True)
    for index, (name, record, position, bearing) in enumerate(rows):
        if not name or not record:
            raise ((files or names) if name else names).fault(index, "the name is missing")
        if record in seen:
            raise (files or names).fault(index, f"'{record}' is listed twice")
        seen.add(record)
        pile = piles.get(name, Pile(name, complex(position), float(bearing), ()))
        if abs(pile.position - position) > 0.05 or abs(pile.bearing - bearing) > 0.5:
            raise names.fault(index, f"pile '{name}' has another place or bearing further up")
        piles[name] = Pile(name, pile.position, pile.bearing, (*pile.records, record))
    return Site(tuple(piles.values()), origin, table.notes)
