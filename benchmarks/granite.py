"""Reproduces the figures of docs/granite.md through the command line, as a user runs it.

    python benchmarks/granite.py DIR ct speed                  the timed parts
    python benchmarks/granite.py DIR seed paper sandstone specimen memory

Training resumes from what DIR holds, so start from an empty one to time it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd

from karstwave.models.granite.specimen import SCALE, Specimen
from karstwave.pipelines.granite.specimen import VIDEO, write_specimen
from karstwave.reports.granite.report import headline_tables

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "images"
CT, SANDSTONE = SAMPLES / "ct_fractures", SAMPLES / "sandstone_thin_sections"
COMMAND = [sys.executable, "-P", "-m", "karstwave", "study", "granite"]


def study(out: Path, *arguments: object) -> dict[str, Any]:
    """Run the command, and print its cost and its tables."""
    command = [*COMMAND, *map(str, arguments), "--out", str(out)]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed")
    metrics = json.loads((out / "metrics.json").read_text())
    print(
        f"\n{out.name}: {metrics['frames']} frames. The whole command took {wall:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} CPU s) and {usage.ru_maxrss / 1024:.0f} MB; "
        f"segmenting, measuring and writing took {metrics['wall_s']['segmenting']:.1f} s."
    )
    for title, rows in headline_tables(metrics).items():
        print(f"{title}\n{pd.DataFrame(rows).to_string(index=False)}", flush=True)
    return metrics


def ct(folder: Path) -> None:
    study(folder / "ct", CT, "--train", 44, "--test", 16)


def seed(folder: Path) -> None:
    study(folder / "ct-seed-1", CT, "--train", 44, "--test", 16, "--seed", 1, "--skip-baselines")


def paper(folder: Path) -> None:
    options = "--train", 44, "--test", 16, "--network", "paper", "--skip-baselines"
    study(folder / "ct-paper", CT, *options)


def sandstone(folder: Path) -> None:
    classes = "background,feldspar,lithic,plagioclase,quartz"
    study(folder / "sandstone", SANDSTONE, "--classes", classes)


def specimen(folder: Path) -> None:
    """The default run, and then its model on another specimen, of which it has seen nothing."""
    study(folder / "specimen")
    study(folder / "other-specimen", "--seed", 1, "--model", folder / "specimen/model.safetensors")
    for name in "specimen", "other-specimen":
        frames = pd.read_csv(folder / name / "frames.csv")
        found = frames[["crack_length_mm", "crack_width_mm"]].fillna(0)
        errors = (found / frames[[f"true_{column}" for column in found]].to_numpy() - 1).abs()
        print(f"\n{name}: errors by true crack length in mm")
        lengths = pd.cut(frames.true_crack_length_mm, [0, 5, 10, 20, 50])
        print(errors.groupby(lengths).agg(["count", "mean", "max"]).round(3).to_string())


def _segment_video(folder: Path, frames: int) -> None:
    """Segment an unlabelled video with the default run's model or, without one, a hasty one."""
    model = folder / "specimen" / "model.safetensors"
    if not model.exists():
        study(folder / "hasty", "--steps", 400, "--specimen-frames", 40, "--skip-baselines")
        model = folder / "hasty" / model.name
    video = folder / f"video-{frames}" / VIDEO
    if not video.exists():
        write_specimen(Specimen(frames), video.parent)
    study(folder / f"segmented-{frames}", video, "--model", model, "--scale", SCALE)


def speed(folder: Path) -> None:
    _segment_video(folder, 280)


def memory(folder: Path) -> None:
    _segment_video(folder, 280)
    _segment_video(folder, 2800)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ct, speed, seed, paper, sandstone, specimen, memory)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    chosen = parser.parse_args()
    for name in chosen.parts:
        parts[name](chosen.folder)
