"""From a plan to a checked mesh."""

import subprocess
import sys
import tempfile
from contextlib import suppress

import numpy as np

from karstwave.errors import MeshError
from karstwave.meshing import quality
from karstwave.meshing.mesh import Mesh
from karstwave.meshing.plan import MeshPlan

_ATTEMPTS = 3
_SECONDS_PER_ELEMENT = 0.01  # a hundred times the usual, after which gmsh counts as hung


def _run_gmsh(plan: MeshPlan, attempt: int) -> dict[str, np.ndarray]:
    timeout = 120 + _SECONDS_PER_ELEMENT * plan.estimate_elements()
    with tempfile.TemporaryFile() as out:  # it has no name, so a killed process leaves nothing
        module = "karstwave.meshing.gmsh_process"
        try:
            done = subprocess.run(
                [sys.executable, "-P", "-m", module, str(out.fileno()), str(attempt)],
                input=plan.model_dump_json(),
                capture_output=True,
                text=True,
                timeout=timeout,
                pass_fds=[out.fileno()],
            )
        except subprocess.TimeoutExpired:
            raise MeshError(f"gmsh did not finish in {timeout:.0f} s") from None
        if "cannot open shared object file" in done.stderr:
            raise MeshError(
                "gmsh lacks a system library, which scripts/setup installs: "
                + done.stderr.splitlines()[-1]
            )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise MeshError(f"gmsh failed: {cause}")
        out.seek(0)
        with np.load(out) as arrays:
            return dict(arrays)


def _attempt(plan: MeshPlan, attempt: int) -> Mesh:
    raw = _run_gmsh(plan, attempt)
    mesh = Mesh(plan, raw["points"], np.sort(raw["tetrahedra"], axis=1))
    quality.check(mesh)
    return mesh


def build_mesh(plan: MeshPlan) -> Mesh:
    """The same mesh every time. Raises MeshError if no attempt gives one that is fit to solve."""
    for attempt in range(_ATTEMPTS - 1):
        with suppress(MeshError):
            return _attempt(plan, attempt)
    return _attempt(plan, _ATTEMPTS - 1)
