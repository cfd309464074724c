"""Run as a program: `python -m karstwave.meshing.gmsh_process OUT_FD ATTEMPT < plan.json`.

gmsh is not thread-safe, changes signal handlers and can crash, so it gets a process of its own.
Any change to a model changes its whole mesh. So the bowls under the hammer, which all cases must
share, are a model of their own, and the rest of the ground is meshed up to their surface.
"""

import math
import os
import sys

import gmsh
import numpy as np

from karstwave.lifetime import end_with_parent
from karstwave.meshing.mesh import TOLERANCE
from karstwave.meshing.plan import MeshPlan

_OPTIONS = {
    "General.Terminal": 0,
    "General.NumThreads": 1,  # for the same mesh every time
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MeshSizeFromPoints": 0,
    "Mesh.LcIntegrationPrecision": 1e-4,
    "Mesh.OptimizeThreshold": 0.5,
    "Mesh.OptimizeNetgen": 1,
    "Mesh.MeshOnlyEmpty": 1,
}
_TRIANGLE, _TETRAHEDRON = 2, 4
_INTERIOR = 0.9  # gmsh leaves edges inside volumes longer than those on surfaces

occ, mesher = gmsh.model.occ, gmsh.model.mesh
Entity = tuple[int, int]


def _circle(plan: MeshPlan, radius: float) -> Entity:
    return 1, occ.addCircle(0, 0, 0, radius, angle1=0, angle2=2 * math.pi * plan.share)


def _bowl(plan: MeshPlan, radius: float) -> Entity:
    return 3, occ.addSphere(0, 0, 0, radius, angle2=0, angle3=2 * math.pi * plan.share)


def _source(plan: MeshPlan) -> list[Entity]:
    rim = [_circle(plan, plan.footprint)] if plan.footprint else []
    return [(0, occ.addPoint(0, 0, 0)), *rim]


def _lying_at(radius: float, dim: int) -> list[int]:
    """The curves or surfaces that lie wholly at this distance from the origin."""

    def distances(tag: int) -> np.ndarray:
        low, high = gmsh.model.getParametrizationBounds(dim, tag)
        samples = np.linspace(low, high, 5).ravel()
        return np.linalg.norm(np.reshape(gmsh.model.getValue(dim, tag, samples), (-1, 3)), axis=1)

    return [
        tag
        for _, tag in gmsh.model.getEntities(dim)
        if np.allclose(distances(tag), radius, rtol=1e-9)
    ]


def _prepare(plan: MeshPlan, marks: list[Entity], interior: float) -> None:
    """Cut the model along `marks`, and set its sizes."""
    occ.fragment(occ.getEntities(3), marks)
    occ.synchronize()
    size_at = plan.sizer()
    mesher.setSizeCallback(
        lambda dim, _, x, y, z, __: size_at(x, y, z) * (interior if dim == 3 else 1)
    )
    for curve in _lying_at(plan.footprint, 1) if plan.footprint else []:
        mesher.setTransfiniteCurve(curve, round(plan.footprint_sides * plan.share) + 1)
    for radius in plan.bowls:
        for curve in _lying_at(radius, 1):  # evenly, so that both models agree
            mesher.setTransfiniteCurve(
                curve,
                1 + math.ceil(occ.getMass(1, curve) / plan.intact_size(radius * 0.8, radius * 0.6)),
            )


def _elements(kind: int, tag: int = -1) -> np.ndarray:
    """The corners' coordinates: (element, corner, 3)."""
    tags, coordinates, _ = mesher.getNodes()
    by_tag = np.empty((tags.max() + 1, 3))
    by_tag[tags] = coordinates.reshape(-1, 3)
    return by_tag[mesher.getElementsByType(kind, tag)[1]].reshape(
        -1, 3 if kind == _TRIANGLE else 4, 3
    )


def _nearest(points: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `points`, the index of the nearest of `among`, and whether the two coincide."""
    distances = np.linalg.norm(points[:, None] - among, axis=2)
    return distances.argmin(axis=1), distances.min(axis=1) < TOLERANCE


def _mesh_bowls(plan: MeshPlan) -> tuple[np.ndarray, np.ndarray]:
    """The tetrahedra of the bowls that this case has room for, and the triangles round them."""
    intact = plan.model_copy(update={"cavities": ()})
    gmsh.model.add("bowls")
    for radius in intact.bowls:
        _bowl(plan, radius)
    _prepare(intact, _source(plan), _INTERIOR)
    mesher.generate(3)
    tetrahedra, [surface] = _elements(_TETRAHEDRON), _lying_at(plan.bowls[-1], 2)
    kept = np.linalg.norm(tetrahedra, axis=2).max(axis=1) < plan.bowls[-1] + TOLERANCE
    return tetrahedra[kept], _elements(_TRIANGLE, surface)


def _impose(triangles: np.ndarray, surface: int) -> None:
    """Make `triangles` a surface's mesh, to the last bit, so that the two models' points merge."""
    points, corners = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
    edge_tags, edge_points, _ = mesher.getNodes(
        2, surface, includeBoundary=True, returnParametricCoord=False
    )
    nearest, on_edge = _nearest(points, edge_points.reshape(-1, 3))
    tags = np.where(
        on_edge,
        edge_tags[nearest],
        mesher.getMaxNodeTag() + 1 + np.arange(len(points), dtype=np.uint64),
    )
    for tag, point in zip(tags[on_edge], points[on_edge], strict=True):
        mesher.setNode(tag, point, mesher.getNode(tag)[1])
    inner = points[~on_edge].ravel()
    mesher.addNodes(
        2, surface, tags[~on_edge], inner, gmsh.model.getParametrization(2, surface, inner)
    )
    mesher.addElementsByType(surface, _TRIANGLE, [], tags[corners])


def _mesh_ground(plan: MeshPlan, round_bowls: np.ndarray | None, attempt: int) -> np.ndarray:
    """The tetrahedra outside the bowls."""
    gmsh.model.add("ground")
    ground = (
        3,
        occ.addCylinder(
            0, 0, -plan.depth, 0, 0, plan.depth, plan.radius, angle=2 * math.pi * plan.share
        ),
    )
    hollows = [(3, occ.addSphere(*cavity.centre, cavity.radius)) for cavity in plan.cavities]
    hollows += [_bowl(plan, radius) for radius in plan.bowls[-1:]]
    if hollows:
        occ.cut([ground], hollows)
    source = [] if plan.bowls else _source(plan)
    # Later attempts shake the mesh up, and the last does without the optimiser that can crash.
    gmsh.option.setNumber("Mesh.OptimizeNetgen", attempt < 2)
    _prepare(plan, [*source, _circle(plan, plan.ring_radius)], _INTERIOR * 0.97**attempt)
    mesher.generate(1)
    if round_bowls is not None:
        _impose(round_bowls, *_lying_at(plan.bowls[-1], 2))
    mesher.generate(3)
    return _elements(_TETRAHEDRON)


def generate(plan: MeshPlan, attempt: int) -> dict[str, np.ndarray]:
    """Corner points (n, 3) and tetrahedra (m, 4)."""
    gmsh.initialize(readConfigFiles=False)
    for name, value in _OPTIONS.items():
        gmsh.option.setNumber(name, value)
    bowls, round_bowls = _mesh_bowls(plan) if plan.bowls else (np.empty((0, 4, 3)), None)
    corners = np.concatenate([bowls, _mesh_ground(plan, round_bowls, attempt)])
    points, tetrahedra = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return {"points": points, "tetrahedra": tetrahedra.reshape(-1, 4)}


if __name__ == "__main__":
    end_with_parent()
    arrays = generate(MeshPlan.model_validate_json(sys.stdin.read()), int(sys.argv[2]))
    with os.fdopen(int(sys.argv[1]), "wb") as out:
        np.savez(out, allow_pickle=False, **arrays)
