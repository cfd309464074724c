"""The three table studies on public data: the figures in their docs, and their timings.

    python benchmarks/studies.py [--data DIR] [--scales 1 10] [--only NAME ...]

Each study runs as a command, with its defaults. The larger tables are synthetic: jittered copies
of the rows, fit for timing only, so their scores are not shown.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from karstwave.models.settlement.recommended import SiteForecaster
from karstwave.models.settlement.study import backtest, backtest_scores
from karstwave.pipelines.studies.run import StudyRun
from karstwave.pipelines.studies.settlement import SettlementSettings
from karstwave.pipelines.studies.settlement_input import read_monitoring
from karstwave.readers.tables import read_table

COAL = "id,mine,depth,height,width,ratio,roadway,UCS,strength,stress,safety factor,stable"
RUNS = {  # study, input, options, and the columns that a copy of the rows keeps exactly
    "tunnel": ("settlement", "settlement/tunnel", [], []),
    "embankment": (
        "settlement",
        "settlement/embankment",
        ["--target=7", "--unit=m", "--stride=1"],
        None,
    ),
    "rockburst": ("pillars", "pillars/rockburst.csv", [], ["MR"]),
    "coal": ("pillars", "pillars/coal-pillars.dat", ["--names", COAL], None),
    "spreads": ("liquefaction", "liquefaction/YoudHansenBartlett2002.xls", [], ["M", "W", "S"]),
}


def enlarged(source: Path, scale: int, exact: list[str], folder: Path) -> Path:
    """`scale` times the rows of a table, or the points of a folder, with 1% of jitter."""
    random = np.random.default_rng(0)

    def jittered(frame: pd.DataFrame) -> pd.DataFrame:
        loose = frame.select_dtypes("number").columns.difference(exact)
        return frame.assign(
            **{name: frame[name] * random.normal(1, 0.01, len(frame)) for name in loose}
        )

    folder.mkdir()
    if source.is_dir():
        for file in sorted(source.glob("*.csv")):
            for copy in range(scale):
                jittered(pd.read_csv(file)).to_csv(folder / f"{copy}-{file.name}", index=False)
        return folder
    frame = (
        pd.read_excel(source, engine="calamine") if source.suffix == ".xls" else pd.read_csv(source)
    )
    jittered(pd.concat([frame] * scale)).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def timed(study: str, source: Path, options: list[str], out: Path) -> str:
    command = [sys.executable, "-P", "-m", "karstwave", "study", study, source, "--out", out]
    start = time.perf_counter()
    with (log := out.with_suffix(".log")).open("w") as file:
        process = subprocess.Popen([*command, *options], stdout=file, stderr=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text())
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall:.0f} s wall, {cpu:.0f} s CPU, {usage.ru_maxrss / 1024:.0f} MB"


def show(scores: dict, *keys: str) -> None:
    print(pd.DataFrame(scores).T[list(keys)].astype(float).round(3).to_string())


def show_scores(metrics: dict) -> None:
    print("recommended:", metrics["recommended"])
    if metrics["study"] == "settlement":
        show(metrics["backtest"]["models"], "rmse", "gain_on_persistence")
        print(f"coverage {metrics['backtest']['interval_coverage']:.3f}")
        print(pd.DataFrame(metrics["backtest"]["rmse_by_origin"][:11]).round(2).T.to_string())
        paper = {f"{each['model']}, {each['mode']}": each for each in metrics["paper"]["scores"]}
        show(paper, "best_rmse", "median_rmse", "worst_rmse", "points_within_limit")
    elif metrics["study"] == "pillars":
        nested, paper = metrics["nested"]["models"], metrics["paper"]["models"]
        both = {
            name: each | {"paper": paper.get(name, {}).get("accuracy")}
            for name, each in nested.items()
        }
        show(both, "accuracy", "f1", "paper")
    else:
        for protocol in "folds", "by_group":
            print(protocol)
            show(metrics["validation"][protocol], "r2", "rmse", "coverage")


def show_every_origin(source: Path, out: Path) -> None:
    """The backtest from every reading, which leans less on the jump at the first origin."""
    settings = SettlementSettings(unit="mm")
    points = read_monitoring(StudyRun("settlement", source, out, settings, []), settings).points
    test = backtest(SiteForecaster().fit(points), {}, stride=1)
    scores = backtest_scores(test, ["recommended", "persistence", "damped_trend", "grey"])
    print(f"from every origin: coverage {scores['interval_coverage']:.3f}")
    show(scores["models"], "rmse", "gain_on_persistence")


def time_reader(rows: int, channels: int, path: Path) -> None:
    np.savetxt(path, np.random.default_rng(0).normal(size=(rows, channels)), "%.6g", ",")
    start = time.process_time()
    read_table(path).numbers()
    print(f"reading {rows:,} rows of {channels} numbers: {time.process_time() - start:.3f} s CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--only", nargs="+", choices=[*RUNS, "reader"], default=[*RUNS, "reader"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in filter(options.only.__contains__, RUNS):
            study, path, arguments, exact = RUNS[name]
            for scale in options.scales if exact is not None else {1} & set(options.scales):
                source, out = options.data / path, Path(scratch, f"{name}-{scale}-out")
                if scale > 1:
                    source = enlarged(source, scale, exact, Path(scratch, f"{name}-{scale}"))
                print(f"\n== {name} × {scale}: {timed(study, source, arguments, out)}", flush=True)
                if scale == 1:
                    show_scores(json.loads((out / "metrics.json").read_text()))
                if (name, scale) == ("tunnel", 1):
                    show_every_origin(source, out)
        if "reader" in options.only:
            for rows, channels in (301, 19), (10_000, 100), (100_000, 100):
                time_reader(rows, channels, Path(scratch, "record.csv"))


if __name__ == "__main__":
    main()
