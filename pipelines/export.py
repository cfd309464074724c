"""What a run has stored, as files that other programs open."""

from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import xarray as xr

from karstwave.errors import KarstwaveError
from karstwave.meshing.mesh import EDGES, Mesh
from karstwave.store.files import write_atomically
from karstwave.store.folder import CASES, RINGS, RunFolder
from karstwave.store.records import read_mesh
from karstwave.store.seal import check_seal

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


def cases_table(folder: RunFolder) -> pd.DataFrame:
    """A row for each expanded case. Features are named as in `n6_s1_raw_trough_time`."""
    if not folder.manifest().results:
        raise KarstwaveError(f"the campaign in {folder.path} has not finished; run it again first")
    for name in (RINGS, CASES):
        check_seal(folder.path / name)
    rings, cases = (xr.open_zarr(folder.path / name, chunks=None) for name in (RINGS, CASES))
    columns = {"data": "synthetic", "solve": rings.solve.values[cases.ring.values].astype(object)}
    columns |= {name: cases[name].values for name in ("rotation", "x", "y", "cover", "diameter")}
    for features in sorted((one for one in cases.values() if one.ndim > 1), key=np.size):
        values, count = features.values, features.shape[1]
        for sensor, picks, feature in np.ndindex(values.shape[1:]):
            name = f"{cases.picks.values[picks]}_{cases.feature.values[feature]}"
            columns[f"n{count}_s{sensor + 1}_{name}"] = values[:, sensor, picks, feature]
    return pd.DataFrame(columns)


def export_cases(folder: RunFolder, path: Path) -> int:
    """Write the expanded cases as CSV or Parquet, by the name's ending. Returns how many."""
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise KarstwaveError(f"{path}: name a file that ends in .csv or .parquet")
    table = cases_table(folder)
    as_csv = path.suffix.lower() == ".csv"
    write_atomically(
        path, table.to_csv(index=False).encode() if as_csv else table.to_parquet(index=False)
    )
    return len(table)
