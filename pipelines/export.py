"""Stored meshes as files that gmsh or ParaView opens."""

from pathlib import Path

import meshio
import numpy as np

from karstwave.errors import KarstwaveError
from karstwave.meshing.mesh import EDGES, Mesh
from karstwave.store.folder import RunFolder
from karstwave.store.records import read_mesh

_FORMATS = {".vtu": "vtu", ".msh": "gmsh22"}
_MIRRORED = [1, 0, 2, 3, 4, 6, 5, 8, 7, 9]  # ten nodes, with the first two corners swapped


def stored_mesh(folder: RunFolder, name: str) -> Mesh:
    """The mesh of the current case with this name, such as `L4-H3-D6` or `intact`."""
    meshes = {case["name"]: case["mesh"] for case in folder.manifest().cases}
    if name not in meshes:
        examples = ", ".join(list(meshes)[:4])
        raise KarstwaveError(
            f"{folder.path} has no case {name!r}; its cases are named like {examples}"
        )
    return read_mesh(folder, meshes[name])


def export_mesh(mesh: Mesh, path: Path) -> None:
    """Write ten-node tetrahedra, so that cavity walls keep their curve."""
    if path.suffix.lower() not in _FORMATS:
        raise KarstwaveError(f"{path}: end the name in .vtu for ParaView, or .msh for gmsh")
    _, first, middles = np.unique(
        mesh.tetrahedra[:, EDGES].reshape(-1, 2), axis=0, return_index=True, return_inverse=True
    )
    points = np.vstack(
        [mesh.points, mesh.positions(np.eye(4)[EDGES].mean(axis=1)).reshape(-1, 3)[first]]
    )
    cells = np.hstack([mesh.tetrahedra, len(mesh.points) + middles.reshape(-1, 6)])
    cells = np.where(mesh.signed_volumes()[:, None] > 0, cells, cells[:, _MIRRORED])
    tags = {name: [np.ones(len(cells), np.int32)] for name in ("gmsh:physical", "gmsh:geometrical")}
    path.parent.mkdir(parents=True, exist_ok=True)
    meshio.write_points_cells(
        path,
        points,
        [("tetra10", cells)],
        cell_data=tags,
        file_format=_FORMATS[path.suffix.lower()],
    )
