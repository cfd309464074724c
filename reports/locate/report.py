"""The report on field records: one page that needs no network."""

from typing import Any

import numpy as np

from karstwave import __version__
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.clearance import ECHO_SHARE, ODDS_AGAINST, Clearance
from karstwave.models.cavity.waveform.finding import POSSIBLE
from karstwave.reports.locate import figures as locate_figures
from karstwave.reports.locate.site_figure import site_figure
from karstwave.reports.locate.verdicts import (
    Located,
    Verdict,
    drill_rows,
    in_a_sentence,
    reach_in_words,
    summary_rows,
)
from karstwave.reports.page import house_style, png_uri, render

MOST_DETAILED = 24  # records that get figures


def _cleared_rows(clearance: Clearance) -> list[dict[str, str]]:
    """How far out the ground is cleared in every direction, by size and depth."""
    radii = {cover: clearance.radii(cover).min(axis=1) for cover in clearance.few_covers}
    return [
        {"Diameter": f"{diameter:.3g} m"}
        | {
            f"Cover to {cover:.3g} m": "none" if np.isnan(out[size]) else f"{out[size]:.3g} m"
            for cover, out in radii.items()
        }
        for size, diameter in enumerate(clearance.diameters)
    ]


def _details(verdict: Verdict, atlas: Atlas) -> dict[str, Any]:
    finding, found, figures = verdict.finding, verdict.finding.explanation, {}
    if found and found.probability >= POSSIBLE:
        figures["probability"] = locate_figures.probability_figure(finding, found, atlas)
    if found and found.clearance:
        figures["clearance"] = locate_figures.clearance_figure(finding, found.clearance, atlas)
    figures["traces"] = locate_figures.traces_figure(finding, verdict.channel_names, atlas)
    return {
        "figures": {name: png_uri(figure) for name, figure in figures.items()},
        "cleared": _cleared_rows(found.clearance) if found and found.clearance else [],
    }


def locate_report(located: Located) -> str:
    """Where there are too many records to draw, the likeliest cavities are drawn."""
    drawable = [verdict for verdict in located.verdicts if verdict.finding.fitted is not None]
    drawn = sorted(drawable, key=lambda verdict: -verdict.probability)[:MOST_DETAILED]
    with house_style():
        details = {verdict: _details(verdict, located.atlas) for verdict in drawn}
        site_map = located.site and png_uri(site_figure(located))
    return render(
        "locate.html",
        located=located,
        case=located.atlas.case,
        summary=summary_rows(located),
        drill=drill_rows(located),
        site_map=site_map,
        details=details,
        undrawn=len(drawable) - len(drawn),
        sentence=in_a_sentence,
        reach=reach_in_words(located.atlas),
        odds_against=ODDS_AGAINST,
        echo_share=ECHO_SHARE,
        version=__version__,
    )
