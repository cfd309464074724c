"""The settings of `locate` and `plot`. They become command options and a Prefect form."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from karstwave.errors import InputError


def _epsg(name: str | None) -> str | None:
    if name is None:
        return None
    if not (match := re.fullmatch(r"(?i)(?:epsg:? ?)?(\d+)", name.strip())):
        raise ValueError("should be an EPSG code, such as EPSG:32649")
    return f"EPSG:{match[1]}"


class ReadingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    layout: str | None = Field(
        None,
        description="A TOML file or table of the sensors' places, components, polarity and units, "
        "and of the sampling interval and delay (s). Without one, the sensors are where the "
        "headers put them, or else evenly spaced anticlockwise from +x.",
    )
    encoding: str | None = Field(
        None, description="Encoding of text files, such as gb18030. The default is UTF-8."
    )
    sheet: str | None = Field(None, description="Read only this sheet of a workbook.")

    @property
    def layout_path(self) -> Path | None:
        return Path(self.layout).expanduser() if self.layout else None


class SiteSettings(ReadingSettings):
    site: str | None = Field(
        None,
        description="A table of each record's pile, with its easting and northing or longitude "
        "and latitude (degrees). From it, `locate` draws a site map and lists places to drill.",
    )
    crs: Annotated[str | None, AfterValidator(_epsg)] = Field(
        None, description="The system of the site table's coordinates, such as EPSG:32649."
    )

    @property
    def site_path(self) -> Path | None:
        return Path(self.site).expanduser() if self.site else None

    def check_given(self, records: Sequence[Path]) -> None:
        """Raises InputError if neither `records` nor a site table names any."""
        if not records and not self.site:
            raise InputError("give one or more records, or a --site table that names them")


class LocateSettings(SiteSettings):
    prefiltered: bool = Field(
        False, description="The records have had the run's low-pass. Otherwise it is applied."
    )
    stack: bool = Field(
        False, description="The records are repeated blows on one pile: align and stack them."
    )
    prior: float = Field(
        0.5, gt=0, lt=1, description="Probability of a cavity within reach, before any record."
    )
