"""From a case to its traces, and to pictures of its waves."""

import dataclasses
import io
import os
from pathlib import Path

import numpy as np

from karstwave.meshing.mesher import build_mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.pipelines.capacity import solve_bytes
from karstwave.pipelines.inputs import with_files_read
from karstwave.scenario.case import Case
from karstwave.scenario.physics import Sensors
from karstwave.solver.compiling import cpu_seconds
from karstwave.solver.simulate import simulate
from karstwave.solver.solution import Solution, sensor_places
from karstwave.store.files import write_atomically


def _cpu_seconds_with_children() -> float:
    times = os.times()
    return cpu_seconds() + times.children_user + times.children_system


def solve(
    case: Case,
    threads: int = 1,
    *,
    snapshots: Path | str | None = None,
    animation: Path | str | None = None,
    frames: int = 40,
) -> Solution:
    """Mesh and solve one case. Raises ScenarioError, InputError, MeshError or SolveError.

    `snapshots` is a folder for ParaView's files, and `animation` a GIF to write. Each gets
    `frames`, evenly spaced over the record.
    """
    solve_bytes(case := with_files_read(case))
    start = _cpu_seconds_with_children()
    mesh = build_mesh(MeshPlan.for_case(case))
    meshing = _cpu_seconds_with_children() - start

    times, cameras = np.linspace(0, case.sensors.duration, frames + 1)[1:], []
    if snapshots:
        from karstwave.pipelines.paraview import Snapshots

        cameras.append((series := Snapshots(mesh, times)).camera)
    if animation:
        from karstwave.reports.animation import Animation

        cameras.append((film := Animation(case, mesh, times)).camera)
    solution = simulate(case, mesh, threads, cameras)
    if snapshots:
        series.write(Path(snapshots))
    if animation:
        write_atomically(Path(animation), film.gif())
    return dataclasses.replace(solution, summary={"mesh_cpu_s": meshing} | solution.summary)


def save_npz(solution: Solution, sensors: Sensors, path: Path) -> None:
    """Write the solution's arrays under their own names, with where its sensors are."""
    arrays = {
        name: value for name, value in vars(solution).items() if isinstance(value, np.ndarray)
    }
    distance, angle = (part[: len(solution.azimuth)] for part in sensor_places(sensors))
    arrays["position"] = distance[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    if sensors.other_radii:
        arrays["other_radii"] = np.array(sensors.other_radii)
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())
