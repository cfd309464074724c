"""Times karstwave beside its peers in one run, and prints tables. See scripts/benchmark."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from karstwave.meshing.mesher import build_mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.scenario.files import load_scenario
from karstwave.solver.batches import Batches
from karstwave.solver.compiling import using_threads
from karstwave.solver.forces import add_internal_forces
from karstwave.solver.ground import Ground

from campaign import time_campaign

HERE = Path(__file__).parent
CASE = HERE.parent / "tests/reference/force-L4-H3-D6.toml"
KARSTWAVE = [sys.executable, "-P", "-m", "karstwave"]
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "DEVITO_LANGUAGE": "C",
    "DEVITO_LOGGING": "ERROR",
}
# Per element: the split blocks and their Hadamard transforms both ways, then the work at 21 points.
KERNEL_FLOPS = 2 * (2 * 4 * 16 * 8 * 3 + 8 * 3 * (8 + 15)) + 21 * 112 + 96


def timed(*command: Any, threads: int = 1) -> dict[str, Any]:
    """What a command prints as JSON, with its wall time and its peak memory."""
    start = time.perf_counter()
    environment = os.environ | ONE_THREAD | {"OMP_NUM_THREADS": str(threads)}
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, env=environment) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return json.loads(printed) | {
        "process_s": time.perf_counter() - start,
        "peak_mb": usage.ru_maxrss / 1024,
    }


def medians(runs: list[dict[str, Any]]) -> dict[str, float]:
    return {
        key: statistics.median(run[key] for run in runs)
        for key, value in runs[0].items()
        if value is not None
    }


def solve(scenario: Path, out: Path, threads: int = 1) -> dict[str, Any]:
    return timed(
        *KARSTWAVE, "solve", scenario, "--out", out, "--threads", threads, "--json", threads=threads
    )


def print_table(header: str, rows: list[list[str]]) -> None:
    lines = [header.split(", "), ["---"] * len(rows[0]), *rows]
    print("".join(f"\n| {' | '.join(line)} |" for line in lines), flush=True)


def against_peers(scratch: Path, devito: str | None, repeats: int) -> float | None:
    """Returns Devito's stepping time, if it was run."""
    expected = np.load(CASE.with_suffix(".npz"))["acceleration"][:, 2]
    commands = {"karstwave": lambda: solve(CASE, scratch / "ours.npz")}
    if devito:
        commands["Devito"] = lambda: timed(devito, HERE / "devito_peer.py", scratch / "devito.npy")
    # The first round fills both compilers' caches; the rest take turns, so that drift hits both.
    _, *rounds = (
        {name: command() for name, command in commands.items()} for _ in range(1 + repeats)
    )
    results = {name: medians([one[name] for one in rounds]) for name in commands}
    rings = {"karstwave": np.load(scratch / "ours.npz")["acceleration"][:, 2]}
    if devito:
        rings["Devito"] = np.load(scratch / "devito.npy")
    ours = results["karstwave"]
    rows = [
        [
            name,
            f"{np.linalg.norm(rings[name] - expected) / np.linalg.norm(expected):.2%}",
            *(
                f"{result[key]:.2f} s ({result[key] / ours[key]:.2f}x)"
                for key in ("solve_cpu_s", "process_s")
            ),
        ]
        for name, result in results.items()
    ]
    plain = timed(sys.executable, HERE / "assembled_peer.py", CASE)["solve_cpu_s"]
    rows.append(
        [
            "scikit-fem and SciPy",
            "same mesh",
            f"{plain:.0f} s ({plain / ours['solve_cpu_s']:.0f}x), scaled up",
            "not timed",
        ]
    )
    print_table("force-L4-H3-D6, Vertical misfit, Stepping, Whole process", rows)
    return results["Devito"]["solve_cpu_s"] if devito else None


def kernel_rate() -> None:
    scenario = load_scenario(CASE)
    ground = Ground.discretise(build_mesh(MeshPlan.for_case(scenario)), scenario.soil)
    batches = Batches.lay_out(ground, np.ones(len(ground.cells)))
    u, force, matrix = (
        batches.field(ground.positions),
        batches.field(),
        np.ones((1024, 1024), np.float32),
    )
    with using_threads(1):
        kernel = min(
            timeit.repeat(
                lambda: add_internal_forces(batches.elements, batches.spans, u, force, False),
                number=1,
                repeat=50,
            )
        )
        product = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
    per_element, peak = kernel / len(ground.cells), 2 * 1024**3 / product
    print(
        f"\nThe kernel takes {per_element * 1e9:.0f} ns an element: "
        f"{KERNEL_FLOPS / per_element / 1e9:.0f} GFLOP/s, "
        f"or {KERNEL_FLOPS / per_element / peak:.0%} of the core's float32 matrix-product rate "
        f"of {peak / 1e9:.0f} GFLOP/s."
    )


def threads_and_sizes(scratch: Path, repeats: int) -> None:
    (hammer := scratch / "hammer.toml").write_text(
        "[[cavity]]\noffset = 3\ncover = 3.5\ndiameter = 5"
    )
    rows = []
    for name, scenario in [("force-L4-H3-D6", CASE), ("hammer, L3-H3.5-D5", hammer)]:
        rounds = [
            [solve(scenario, scratch / "ring.npz", count) for count in (1, 2)]
            for _ in range(repeats)
        ]
        one, two = (medians([*runs])["solve_wall_s"] for runs in zip(*rounds, strict=True))
        rows.append([name, f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}x"])
    print_table("Stepping, One thread, Two threads, Gain", rows)

    rows = []
    for radius, duration in [(10, 0.3), (34, 0.71)]:
        hammer.write_text(
            f"[sensors]\nradius = {radius}\nduration = {duration}\n"
            f"[soil]\ndamping_ratio = {0.3 / radius}"
        )
        run = solve(hammer, scratch / "ring.npz")
        passes = run["steps"] * (run["elements"] + run["stiff_elements"] * run["extra_passes"])
        rows.append(
            [
                f"{radius} m",
                f"{run['elements']:,}",
                f"{1e9 * run['solve_cpu_s'] / passes:.0f} ns",
                f"{run['peak_mb']:.0f} MB",
            ]
        )
    print_table("Ring, Elements, Per element and pass, Peak memory", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devito", metavar="PYTHON", help="a Python that has Devito")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--campaign", metavar="DIR", type=Path, help="also time the full campaign, in a new folder"
    )
    options = parser.parse_args()
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}; "
        f"medians of {options.repeats}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        devito_s = against_peers(Path(scratch), options.devito, options.repeats)
        kernel_rate()
        threads_and_sizes(Path(scratch), options.repeats)
    if options.campaign:
        print_table(
            "Default campaign, Measured", time_campaign(KARSTWAVE, options.campaign, devito_s)
        )


if __name__ == "__main__":
    main()
