"""Score and time `calibrate`, for the tables in docs/calibrate.md.

    python benchmarks/calibration.py synthetic [--first SEED] [--count 30]
    python benchmarks/calibration.py ring
    python benchmarks/calibration.py field DATA
    python benchmarks/calibration.py timing DATA [--peer PYTHON]

DATA holds the public shots, in shots/wghs, surveys/wghs, shots/oysand and surveys/oysand. PYTHON
is an interpreter that has swprocess and evodcinv.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import obspy
import pandas as pd
import tomlkit
from obspy.io.segy.segy import SEGYTraceHeader

from karstwave.errors import InputError
from karstwave.features.shots import Shot, gathers_of
from karstwave.models.ground.estimate import Interval
from karstwave.models.ground.layering import rockhead, water_table
from karstwave.models.ground.line import fit_line
from karstwave.models.ground.modes import phase_speeds
from karstwave.models.ground.overlay import overlay
from karstwave.pipelines.calibrate.records import shot_of
from karstwave.pipelines.calibrate.run import CalibrateSettings, calibrate
from karstwave.pipelines.solve import solve
from karstwave.readers.records.files import read_records
from karstwave.readers.records.layout import Layout
from karstwave.scenario.case import Case
from karstwave.solver.layered import Profile

from compare import HERE, KARSTWAVE, timed

sys.path.append(str(HERE.parent / "tests"))
from lines import CLAY_ON_ROCK, OFFSETS, random_survey, shot

BAND = np.linspace(12, 40, 29)  # Hz
Rows = list[dict[str, Any]]


def holds(interval: Interval, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def _scores(site: Profile, one: Shot) -> dict[str, float]:
    try:
        estimate = fit_line([one]).estimate
    except InputError:
        return {"refused": 1}
    profile = estimate.profile
    middles = estimate.middles
    depths = np.arange(0.25, estimate.depth, 0.5)
    low, high = estimate.band(depths)
    true_vs = site.vs[site.layer_at(depths)]
    scores = {
        "refused": 0,
        "crust": site.vs[0] > site.vs.min(),
        "vs10 error": abs(profile.mean_vs(10) / site.mean_vs(10) - 1),
        "covers vs10": holds(estimate.interval(lambda each: each.mean_vs(10)), site.mean_vs(10)),
        "covers band": np.mean((low <= true_vs) & (true_vs <= high)),
        "covers water": holds(estimate.water_table, water_table(site)),
        "covers rock": holds(estimate.rockhead, rockhead(site)),
        "invents rock": np.isinf(rockhead(site)) and np.isfinite(estimate.rockhead.value),
    }
    for field in ("vs", "damping_ratio"):
        truths = getattr(site, field)[site.layer_at(middles)]
        scores[f"covers {field}"] = np.mean([*map(holds, estimate.layers(field), truths)])
    if np.isfinite(rockhead(site)):
        scores["rock within 20%"] = abs(estimate.rockhead.value / rockhead(site) - 1) < 0.2
    return scores


def synthetic(first: int, count: int) -> pd.DataFrame:
    columns = {}
    for name, uneven in {"level": 0.0, "speed varies by 4%": 0.04}.items():
        seeds = range(first, first + count)
        table = pd.DataFrame([_scores(*random_survey(seed, uneven)) for seed in seeds], dtype=float)
        extras = {
            "vs10 error, worst": table["vs10 error"].max(),
            "sites with rock": table["rock within 20%"].count(),
        }
        columns[name] = pd.concat([table.mean(), pd.Series(extras)])
    return pd.DataFrame(columns)


def ring(folder: Path) -> Rows:
    """Three noisy blows on six sensors, in ground 20% faster than the start's with water 1 m up."""

    def clay(factor: float, water: float) -> dict[str, Any]:
        below = [
            {"top": water, "vs": 150 * factor, "vp": 1500, "density": 1950},
            {"top": 11, "vs": 1400, "vp": 2600, "density": 2500, "model": "elastic"},
        ]
        return {"vs": 115 * factor, "vp": 225 * factor, "density": 1800, "below": below}

    def silt(factor: float, water: float) -> dict[str, Any]:
        below = [{"top": water, "vs": 85 * factor, "vp": 1450, "density": 2000}]
        return {"vs": 85 * factor, "vp": 165 * factor, "density": 1850, "below": below}

    rows = []
    random = np.random.default_rng(0)
    for soil, water in ((clay, 3.5), (silt, 4.0)):
        sensors = {"count": 6, "duration": 0.22}
        (folder / "start.toml").write_text(
            tomlkit.dumps({"soil": soil(1, water), "sensors": sensors})
        )
        # The start is also wrong in what no fit adjusts: the drop, and the soil's strength.
        true = soil(1.2, water - 1) | {"cohesion": 36e3}
        case = Case.model_validate(
            {"soil": true, "sensors": sensors, "source": {"drop_height": 0.9}}
        )
        solution = solve(case, threads=2)
        vertical = solution.acceleration[:, 2]
        time = solution.time
        for blow in range(3):
            noisy = vertical + 0.05 * vertical.std() * random.normal(size=vertical.shape)
            columns = np.column_stack([time + random.normal(0, 0.001), noisy.T])
            np.savetxt(folder / f"{blow}.csv", columns, "%.6f", ",")
        settings = CalibrateSettings(start=str(folder / "start.toml"), prefiltered=True)
        values = calibrate(sorted(folder.glob("?.csv")), folder / "out", settings).values
        errors = [layer["vs"] for layer in values["layers"]] / Profile.of(case.soil).vs - 1
        rows.append(
            {"site": soil.__name__, "vs errors": errors[:2].round(3), "true water": water - 1}
            | {"water": values["water_table"], "interval": values["intervals"]["water_table"]}
            | {"misfit": [*values["misfit"].values()]}
        )
    return rows


def authors_curves(data: Path) -> dict[str, np.ndarray]:
    """Phase speeds over BAND."""
    frequency, slowness, _ = np.loadtxt(data / "surveys/wghs/nz_wghs_rayleigh_0.txt").T
    wavelength, speed = np.loadtxt(data / "surveys/oysand/Oysand_dc.txt", skiprows=1)[::-1].T[:2]
    return {
        "wghs": np.interp(BAND, frequency, 1 / slowness),
        "oysand": np.interp(BAND, speed / wavelength, speed),
    }


def field(data: Path) -> Rows:
    """Each site's two shot positions: fitted together, and each with the other left out."""

    def shots(folder: str, first: float | None = None) -> list[Shot]:
        layout = Layout(offsets=tuple(first + 2.0 * np.arange(24))) if first else Layout()
        files = sorted(data.glob(f"{folder}/*.dat"))
        return [shot_of(read_records([file], layout)[0], layout) for file in files]

    sites = {
        "wghs": [shots("shots/wghs"), shots("surveys/wghs")],
        "oysand": [shots("shots/oysand", 10), shots("surveys/oysand", 15)],
    }
    rows = []
    for site, (one, other) in sites.items():
        for fitted, scored in ((one + other, one), (one, other), (other, one)):
            fit = fit_line(fitted)
            profile = fit.estimate.profile
            ([gather], _) = gathers_of(scored)
            error = phase_speeds(profile, BAND) / authors_curves(data)[site] - 1
            rows.append(
                {"site": site, "fitted": len(fitted), "band": np.round(fit.band)}
                | {"worst error": np.abs(error).max(), "vs10": profile.mean_vs(10)}
                | {"scored": gather.title[-32:], "left out": len(fitted) < len(one + other)}
                | {f"misfit to {f} Hz": overlay(gather, profile, (8, f)).misfit for f in (20, 35)}
            )
    return rows


def _write_su(path: Path, one: Shot) -> Path:
    """The one format of a synthetic shot that both programs read."""
    stream = obspy.Stream()
    for number, (offset, values) in enumerate(zip(one.offsets, one.traces, strict=True), 1):
        header = SEGYTraceHeader()
        header.trace_number_within_the_original_field_record = number
        header.scalar_to_be_applied_to_all_coordinates = -100
        header.coordinate_units = (
            header.number_of_horizontally_stacked_traces_yielding_this_trace
        ) = 1
        header.source_coordinate_x = 1000
        header.group_coordinate_x = 1000 + round(100 * offset)
        stream += obspy.Trace(values.astype("f4"), {"delta": one.interval})
        stream[-1].stats.su = obspy.core.AttribDict(trace_header=header)
    stream.write(str(path), "SU")
    return path


def _timing_row(name: str, runs: Rows, band: np.ndarray, curve: np.ndarray) -> dict[str, Any]:
    errors = []
    rocks = []
    for run in runs:
        layers = pd.DataFrame(run["layers"])
        profile = Profile(*layers[["top", "vs", "vp", "density"]].to_numpy(float).T, np.zeros(1))
        errors.append(np.sqrt(np.mean((phase_speeds(profile, band) / curve - 1) ** 2)))
        rocks.append(round(rockhead(profile), 1))
    seconds, memory = (
        statistics.median(run[key] for run in runs) for key in ("process_s", "peak_mb")
    )
    return {"run": name, "s": seconds, "MB": memory, "RMS error": np.median(errors), "rock": rocks}


def timing(data: Path, peer: str | None, folder: Path) -> Rows:
    """Whole processes on one thread: medians of three, after one to warm the caches."""
    random = np.random.default_rng(1)
    low_band = np.geomspace(8, 40, 29)
    rock_curve = phase_speeds(CLAY_ON_ROCK, low_band)
    on_rock = _write_su(folder / "rock.su", shot(CLAY_ON_ROCK, OFFSETS, random, 0.1))
    lines = {
        "wghs": (
            sorted(data.glob("surveys/wghs/*.dat")),
            BAND,
            authors_curves(data)["wghs"],
            (10, 45, 120, 260),
        ),
        "clay on rock": ([on_rock], low_band, rock_curve, (8, 50, 100, 900)),
    }
    rows = []
    for name, (files, band, curve, window) in lines.items():
        runs = [timed(*KARSTWAVE, "calibrate", *files, "--out", folder, "--json") for _ in range(4)]
        rows.append(_timing_row(f"{name}: karstwave", runs[1:], band, curve))
        for iterations in (25, 100, 400) if peer else ():
            command = peer, HERE / "masw_peer.py", iterations
            runs = [
                timed(*command, seed, *window, *files) for seed in range(3 + (iterations == 25))
            ]
            rows.append(
                _timing_row(f"{name}: peer, {iterations} iterations", runs[-3:], band, curve)
            )

    for count in (10, 100):
        many = [folder / f"{count}-{index}.su" for index in range(count)]
        for index, file in enumerate(many):
            _write_su(file, shot(CLAY_ON_ROCK, OFFSETS + 0.1 * index, random, 0.1))
        run = timed(*KARSTWAVE, "calibrate", *many, "--out", folder, "--json")
        rows.append(_timing_row(f"{count} shot positions: karstwave", [run], low_band, rock_curve))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["synthetic", "ring", "field", "timing"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--first", type=int, default=4000)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--peer")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tables = {
            "synthetic": lambda: synthetic(asked.first, asked.count),
            "ring": lambda: ring(Path(scratch)),
            "field": lambda: field(asked.data),
            "timing": lambda: timing(asked.data, asked.peer, Path(scratch)),
        }
        print(pd.DataFrame(tables[asked.table]()).round(3).to_string())


if __name__ == "__main__":
    main()
