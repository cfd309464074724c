"""What the records of meshes and solves hold."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from karstwave import __version__
from karstwave.meshing.mesh import Mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.scenario.case import SOLVER_VERSION, Case
from karstwave.solver.solution import COMPONENTS, ENERGY_TERMS, Solution, azimuths, sample_times
from karstwave.store.folder import FORMAT, RunFolder
from karstwave.store.groups import read_arrays, write_group

CONVENTIONS = (
    "Synthetic data. z is up and the source is at the origin; t = 0 is first contact. Sensor 0 is "
    "on +x and the rest follow anticlockwise. Radial is outward, transverse is anticlockwise and "
    "vertical is up. Cover is the depth of a cavity's top."
)


@cache
def provenance() -> dict[str, Any]:
    libraries = {
        name: version(name) for name in ("gmsh", "scikit-fem", "numba", "numpy", "scikit-learn")
    }
    versions = {"karstwave": __version__, "solver": SOLVER_VERSION, **libraries}
    return {"format": FORMAT, "conventions": CONVENTIONS, "versions": versions}


def _if_there(group: Path, array: str) -> list[str]:
    return [array] if (group / array).exists() else []


def write_mesh(folder: RunFolder, mesh: Mesh) -> None:
    arrays: dict[str, Any] = {
        "points": (("point", "xyz"), mesh.points, {"units": "m"}),
        "tetrahedra": (("element", "corner"), mesh.tetrahedra.astype(np.int32)),
    }
    if mesh.within is not None:
        arrays["within"] = (("element",), mesh.within.astype(np.int32))
    attributes = provenance() | {"plan": mesh.plan.model_dump(mode="json")}
    write_group(folder.mesh_path(mesh.plan.identity), xr.Dataset(arrays, attrs=attributes))


def read_mesh(folder: RunFolder, identity: str) -> Mesh:
    path = folder.mesh_path(identity)
    (points, tetrahedra, *within), attributes = read_arrays(
        path, "points", "tetrahedra", *_if_there(path, "within")
    )
    plan = MeshPlan.model_validate(attributes["plan"])
    return Mesh(plan, points, tetrahedra.astype(np.int64), *within)


def _ring_axes(case: Case) -> dict[str, Any]:
    return {
        "azimuth": ("sensor", azimuths(case.sensors), {"units": "degree"}),
        "component": np.array(COMPONENTS, object),
        "time": ("time", sample_times(case.sensors), {"units": "s"}),
    }


def write_solve(folder: RunFolder, case: Case, solution: Solution) -> None:
    arrays = {
        "acceleration": (("sensor", "component", "time"), solution.acceleration, {"units": "m/s2"}),
        "energy": (("audit", "term"), solution.energy, {"units": "J"}),
    }
    axes = _ring_axes(case) | {
        "audit_time": ("audit", solution.audit_time, {"units": "s"}),
        "term": np.array(ENERGY_TERMS, object),
    }
    if solution.other_rings is not None:
        dims = "other_radius", "sensor", "component", "time"
        arrays["other_rings"] = dims, solution.other_rings, {"units": "m/s2"}
        axes["other_radius"] = "other_radius", np.array(case.sensors.other_radii), {"units": "m"}
    attributes = provenance() | {
        "name": case.name,
        "scenario": case.model_dump(mode="json"),
        "mesh": MeshPlan.for_case(case).identity,
        "summary": solution.summary,
    }
    write_group(folder.solve_path(case.identity), xr.Dataset(arrays, axes, attributes))


def read_solve(folder: RunFolder, case: Case) -> Solution:
    """Raises DamagedRecordError, so that nothing is ever built on a missing ring."""
    path = folder.solve_path(case.identity)
    arrays, attributes = read_arrays(
        path, "acceleration", "audit_time", "energy", *_if_there(path, "other_rings")
    )
    acceleration, audit_time, energy, *others = arrays
    time, azimuth = sample_times(case.sensors), azimuths(case.sensors)
    return Solution(time, azimuth, acceleration, audit_time, energy, attributes["summary"], *others)


def _every_cavity(cases: list[Case]) -> dict[str, Any]:
    """Where all cavities lie and point, unless each case has just one, which is a sphere."""
    if all(len(case.cavity) == 1 and case.cavity[0].is_sphere for case in cases):
        return {}
    return {
        f"cavity_{key}": (
            ("case", "cavity"),
            [[getattr(cavity, key) for cavity in case.cavity] for case in cases],
            {"units": "m" if key in ("offset", "cover", "diameter") else "degree"},
        )
        for key in ("offset", "cover", "diameter", "azimuth", "trend", "plunge", "roll")
    }


def gather_rings(cases: list[Case], solutions: list[Solution]) -> xr.Dataset:
    """The rings of cases, each labelled by its first cavity, as `rings.zarr` holds them."""
    labels = {
        key: ("case", [getattr(case.cavity[0], key) for case in cases], {"units": "m"})
        for key in ("offset", "cover", "diameter")
    }
    acceleration = np.stack([solution.acceleration for solution in solutions])
    return xr.Dataset(
        {
            "acceleration": (
                ("case", "sensor", "component", "time"),
                acceleration,
                {"units": "m/s2"},
            )
        },
        _ring_axes(cases[0])
        | labels
        | _every_cavity(cases)
        | {"solve": ("case", np.array([case.identity for case in cases], object))},
        provenance() | {"scenario": cases[0].model_dump(mode="json", exclude={"cavity"})},
    )
