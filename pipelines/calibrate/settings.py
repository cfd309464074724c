"""The settings of `calibrate`. They become command options and a Prefect form."""

from pathlib import Path

from pydantic import Field

from karstwave.pipelines.locate.settings import SiteSettings


class CalibrateSettings(SiteSettings):
    start: str | None = Field(
        None,
        description="A scenario file, a run folder or a borehole table. Blows on a ring adjust its "
        "ground; a line needs none. A scenario's hammer, strengths and campaign are kept.",
    )
    prefiltered: bool = Field(
        False, description="Blows on a ring have had the start's low-pass. Otherwise it is applied."
    )

    @property
    def start_path(self) -> Path | None:
        return Path(self.start).expanduser() if self.start else None
