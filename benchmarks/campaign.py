"""Times the full default campaign through the command line, as a user runs it."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil


def _seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def _watch_memory(run: subprocess.Popen[str], peaks: dict[int, int]) -> None:
    """Keep the peak resident size of each Dask worker."""
    while run.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(run.pid).children():
                if "spawn_main" in " ".join(child.cmdline()):
                    peaks[child.pid] = max(peaks.get(child.pid, 0), child.memory_info().rss)
        time.sleep(0.5)


def time_campaign(karstwave: list[str], out: Path, devito_s: float | None) -> list[list[str]]:
    """Rows of a table: what was measured, and its value."""
    if out.exists():
        sys.exit(f"{out} exists; the campaign must start from nothing")
    command, marks, peaks = [*karstwave, "run", "--out", str(out)], {}, dict[int, int]()
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        Thread(target=_watch_memory, args=(run, peaks), daemon=True).start()
        for line in run.stderr:
            if found := re.match(r"(\w+): .*(starting|done in)", line):
                marks[found.groups()] = time.perf_counter()
    whole = time.perf_counter() - start
    if run.returncode:
        sys.exit("the campaign failed")
    mesh, solve, train = (
        marks[stage, "done in"] - marks[stage, "starting"] for stage in ("mesh", "solve", "train")
    )
    solves = json.loads((out / "metrics.json").read_text())["solves"]
    stepping = solves["solve_cpu_s"]
    count = len(list(out.glob("solves/*.zarr")))  # with the held-out ones, which cost the same
    busy = count * (stepping["mean"] + solves["setup_cpu_s"]["mean"]) / len(peaks) / solve
    versus = f", {stepping['mean'] / devito_s:.2f} of Devito's force solve" if devito_s else ""
    return [
        ["Whole command", f"{whole:.0f} s"],
        ["Meshing", f"{mesh:.0f} s"],
        ["Solving", f"{solve:.0f} s, with {len(peaks)} workers busy for {busy:.0%} of it"],
        ["All else", f"{whole - mesh - solve:.0f} s, of which training is {train:.0f} s"],
        ["Mean stepping time", f"{stepping['mean']:.2f} s{versus}"],
        ["Slowest case over the median", f"{stepping['max'] / stepping['median']:.2f}"],
        ["Peak memory of a worker", f"{max(peaks.values()) / 1e6:.0f} MB"],
        ["Running it again", f"{_seconds(*command):.2f} s"],
        ["`status`", f"{_seconds(*karstwave, 'status', out):.2f} s"],
        ["`--help`", f"{_seconds(*karstwave, '--help'):.2f} s"],
    ]
