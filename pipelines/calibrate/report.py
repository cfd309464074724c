"""A calibration's report: one page that needs no network."""

from pathlib import Path
from typing import Any

from karstwave import __version__
from karstwave.models.ground.layering import ROCK_SPEED
from karstwave.pipelines.calibrate import summary
from karstwave.pipelines.calibrate.figures import dispersion_figure, profile_figure
from karstwave.pipelines.calibrate.fitting import Calibration
from karstwave.reports.overlay import overlay_figure
from karstwave.reports.page import house_style, png_uri, render


def calibration_report(found: Calibration, values: dict[str, Any]) -> str:
    with house_style():
        return render(
            Path(__file__).with_name("calibrate.html"),
            values=values,
            findings=summary.findings(values),
            layers=summary.layer_rows(values),
            places=summary.places(values),
            profile=png_uri(profile_figure(found)),
            dispersion=png_uri(dispersion_figure(found)),
            overlays={
                title: png_uri(overlay_figure(one, "simulated"))
                for title, one in found.overlays.items()
            },
            rock_speed=ROCK_SPEED,
            version=__version__,
        )
