"""A campaign's report: one page that needs no network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from karstwave.features.cases import LABELS, surface_wave_arrival
from karstwave.features.picks import FEATURE_SETS
from karstwave.features.rays import ring_positions
from karstwave.meshing import quality
from karstwave.meshing.mesh import Mesh
from karstwave.models.cavity.locators import LOCATORS
from karstwave.models.cavity.metrics import find_row, picked_and_ray_times
from karstwave.models.cavity.scoring import is_hit
from karstwave.models.cavity.study import TARGETS, Trial, featured_layout
from karstwave.models.cavity.waveform.trials import USUAL_NOISE
from karstwave.models.ground.overlay import Overlay
from karstwave.reports.campaign import ground_figures, locator_figures, score_figures, trace_figures
from karstwave.reports.overlay import overlay_figure
from karstwave.reports.page import house_style, png_uri, render
from karstwave.scenario.locator_cases import BLOW_SPREAD, COHESION_SPREAD, MODULUS_SPREAD
from karstwave.scenario.settings import Scenario
from karstwave.solver.solution import Solution

_SIZED = "position_and_diameter"
# The hit rates that the paper's text states, by trial and tolerance. Its tables are lost.
PAPER = {
    (Trial("knn", 4, neighbours=5), 2.0): 0.943,
    (Trial("knn", 6, neighbours=5), 2.0): 0.983,
    (Trial("knn", 6, target=_SIZED, neighbours=5), 2.0): 0.976,
    (Trial("knn", 6, target=_SIZED, neighbours=5), 1.0): 0.820,
    (Trial("knn", 6, target=_SIZED, neighbours=2), 1.0): 0.886,
    (Trial("knn", 6, target=_SIZED, neighbours=1), 2.0): 0.981,
}
_MOST_COVERS = 10


@dataclass(frozen=True)
class Findings:
    scenario: Scenario
    rings: xr.Dataset
    cases: xr.Dataset
    intact: Solution
    shown: int  # the ring whose mesh and solution follow
    mesh: Mesh
    solution: Solution
    metrics: dict[str, Any]
    errors: dict[Trial, np.ndarray]  # m, for each case, with its solve held out
    field: Overlay | None  # the scenario's recorded traces, with their solve


def featured_ring(rings: xr.Dataset) -> int:
    """A ring to show: one that is a little shallower and nearer than the middle of the campaign."""
    labels = np.column_stack([rings.offset, rings.cover, rings.diameter])
    return int(
        np.linalg.norm(
            labels - np.quantile(labels, [0.4, 0.3, 0.5], axis=0).diagonal(), axis=1
        ).argmin()
    )


def _column(found: Findings) -> xr.Dataset:
    """The rings of the featured diameter that lie nearest to the hammer, by cover."""
    rings = found.rings.isel(
        case=found.rings.diameter.values == found.rings.diameter.values[found.shown]
    )
    rings = rings.isel(case=rings.offset.values == rings.offset.values.min()).sortby("cover")
    return rings.isel(case=slice(None, None, -(-rings.sizes["case"] // _MOST_COVERS)))


def _misses(found: Findings, count: int) -> pd.DataFrame:
    settings = found.scenario.models
    error = found.errors[Trial("knn", count, neighbours=settings.neighbours)]
    cases = pd.DataFrame({name: found.cases[name].values for name in LABELS})
    offset = found.rings.offset.values[found.cases.ring.values]
    return cases.assign(offset=offset, miss=~is_hit(error, max(settings.tolerances)))


def _figures(found: Findings) -> dict[str, Figure]:
    scenario, settings = found.scenario, found.scenario.models
    count, intact = featured_layout(settings), found.intact.acceleration[:, 0].mean(axis=0)
    swept = sorted(
        (
            trial
            for trial in found.errors
            if trial == Trial("knn", count, target=_SIZED, neighbours=trial.neighbours)
        ),
        key=lambda trial: trial.neighbours or 0,
    )
    sweep = [find_row(found.metrics["paper"]["trials"], trial) or {} for trial in swept]
    paper = {
        (trial.neighbours or 0, within): rate
        for (trial, within), rate in PAPER.items()
        if trial in swept
    }
    layouts = [
        (ring_positions(scenario.sensors.radius, n), _misses(found, n))
        for n in settings.sensor_counts
    ]
    return {
        "mesh": ground_figures.mesh_figure(found.mesh, found.solution.azimuth),
        "energy": ground_figures.energy_figure(found.solution),
        "picks": trace_figures.picks_figure(found.rings.isel(case=found.shown), intact, count),
        "depth": trace_figures.depth_figure(_column(found), intact, surface_wave_arrival(scenario)),
        "rays": trace_figures.ray_figure(
            *picked_and_ray_times(scenario, found.cases), found.cases.cover.values
        ),
        "neighbours": score_figures.neighbours_figure(sweep, settings.tolerances, paper),
        "miss_section": score_figures.miss_section_figure(_misses(found, count)),
        "miss_plan": score_figures.miss_plan_figure(layouts),
    }


def campaign_report(found: Findings) -> str:
    settings, rows = found.scenario.models, found.metrics["paper"]["trials"]

    def row(model: str, sensors: int, features: str, target: str, picks: str = "raw") -> Any:
        neighbours = settings.neighbours if model == "knn" else None
        return find_row(rows, Trial(model, sensors, features, target, picks, neighbours))

    with house_style():
        drawn = _figures(found)
        if scores := found.metrics["locator"]["scores"]:
            drawn["comparison"] = locator_figures.comparison_figure(
                scores, featured_layout(settings), settings.tolerances
            )
        if found.metrics["rings"]:
            radii = found.scenario.sensors.distances
            drawn["rings"] = trace_figures.rings_figure(radii, found.intact, found.solution)
        if found.field:
            drawn["field"] = overlay_figure(found.field, "3D solver, intact ground")
        figures = {name: png_uri(figure) for name, figure in drawn.items()}
    column = _column(found)
    return render(
        "campaign.html",
        scenario=found.scenario,
        settings=settings,
        metrics=found.metrics,
        figures=figures,
        row=row,
        beside_paper=[
            (ours, within, rate)
            for (trial, within), rate in PAPER.items()
            if (ours := find_row(rows, trial)) and within in settings.tolerances
        ],
        locators=LOCATORS,
        usual_noise=USUAL_NOISE,
        spreads=(MODULUS_SPREAD, COHESION_SPREAD, BLOW_SPREAD),
        feature_sets=FEATURE_SETS,
        targets=TARGETS,
        layout=featured_layout(settings),
        shown={
            key: float(found.rings[key][found.shown]) for key in ("offset", "cover", "diameter")
        },
        column={key: float(column[key][0]) for key in ("offset", "diameter")},
        summary=found.solution.summary,
        mirrored=found.mesh.plan.mirrored,
        quality=quality.measure(found.mesh),
    )
