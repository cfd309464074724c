"""From a case to its ring of traces."""

import dataclasses
import io
import os
from pathlib import Path

import numpy as np

from karstwave.meshing.mesher import build_mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.pipelines.capacity import solve_bytes
from karstwave.scenario.case import Case
from karstwave.solver.compiling import cpu_seconds
from karstwave.solver.simulate import simulate
from karstwave.solver.solution import Solution
from karstwave.store.files import write_atomically


def _cpu_seconds_with_children() -> float:
    times = os.times()
    return cpu_seconds() + times.children_user + times.children_system


def solve(case: Case, threads: int = 1) -> Solution:
    """Mesh and solve one case. Raises ScenarioError, MeshError or SolveError."""
    solve_bytes(case)
    start = _cpu_seconds_with_children()
    mesh = build_mesh(MeshPlan.for_case(case))
    meshing = _cpu_seconds_with_children() - start
    solution = simulate(case, mesh, threads)
    return dataclasses.replace(solution, summary={"mesh_cpu_s": meshing} | solution.summary)


def save_npz(solution: Solution, path: Path) -> None:
    """Write the solution's arrays under their own names."""
    arrays = {
        name: value for name, value in vars(solution).items() if isinstance(value, np.ndarray)
    }
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())
