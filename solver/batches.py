"""Lays a set of elements out for the force kernel: in batches of eight, shared among threads.

Each thread gets a wedge of ground, ordered outwards from the source. Nodes are numbered as the
batches reach them. So memory is read nearly in order, and what the waves have reached is a prefix.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from karstwave.solver import symmetry
from karstwave.solver.forces import POINT_COUNT, Elements, add_internal_forces
from karstwave.solver.ground import Ground
from karstwave.solver.lanes import WIDTH, aligned_zeros
from karstwave.solver.mohr_coulomb import material_constants

_LEAST_PER_THREAD = 128  # elements; fewer are not worth waking a thread for


def _z_order(points: np.ndarray) -> np.ndarray:
    """Each point's place along a Morton curve, which keeps neighbours together."""
    cells = ((points - points.min()) / (np.ptp(points) + 1) * 1024).astype(np.int64)
    return np.sum([(cells >> bit & 1) @ [1, 2, 4] << 3 * bit for bit in range(10)], axis=0)


def _arrange(ground: Ground, chosen: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `chosen` by batch (batch, 8), -1 where idle; and each thread's first batch."""
    centres = ground.mesh.points[ground.mesh.tetrahedra[chosen]].mean(axis=1)
    azimuth, curved = np.arctan2(centres[:, 1], centres[:, 0]), ground.mesh.curved[chosen]
    shell = np.linalg.norm(centres, axis=1) // (2 * ground.mesh.plan.surface_size)
    wedges = []
    for wedge in np.array_split(np.argsort(azimuth, kind="stable"), threads):
        wedge = wedge[np.lexsort([_z_order(centres[wedge]), shell[wedge]])]
        kinds = [wedge[curved[wedge] == kind] for kind in (False, True)]
        padded = [np.pad(kind, (0, -len(kind) % WIDTH), constant_values=-1) for kind in kinds]
        batches = np.concatenate(padded).reshape(-1, WIDTH)
        wedges.append(batches[np.argsort(shell[batches[:, 0]], kind="stable")])
    return np.concatenate(wedges), np.cumsum([0, *map(len, wedges)])


def _frames(
    ground: Ground, cells: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Elements.first_frame`, `frames` and `volumes`, for elements (batch, 8) and their weights."""
    curved = ground.mesh.curved[cells[:, 0]]
    first = np.cumsum([0, *np.where(curved, POINT_COUNT, 1)])
    frames = aligned_zeros(first[-1], 3, 3, WIDTH)
    volumes = aligned_zeros(first[-1], WIDTH)
    for kind, at in [(~curved, symmetry.POINTS[:1]), (curved, symmetry.POINTS)]:
        jacobians = ground.mesh.jacobians(at, symmetry.AXES, cells[kind].ravel())
        jacobians = jacobians.reshape(-1, WIDTH, len(at), 3, 3)
        rows = first[:-1][kind, None] + np.arange(len(at))
        frames[rows] = np.linalg.inv(jacobians).transpose(0, 2, 4, 3, 1)
        volumes[rows] = (np.abs(np.linalg.det(jacobians)) * weights[kind, :, None]).swapaxes(1, 2)
    return first, frames, volumes


@dataclass(frozen=True)
class Batches:
    """Elements ready for the kernel. Fields over their nodes are (rows, 4) float32."""

    elements: Elements
    spans: np.ndarray  # (thread, 2): ranges of batches
    nodes: np.ndarray  # the node in each row; ghost rows and spare ones come after these
    rows: int

    @classmethod
    def lay_out(
        cls,
        ground: Ground,
        weights: np.ndarray,
        threads: int = 1,
    ) -> Self:
        """Lay out the elements whose stiffness has a weight of zero or more in `weights`."""
        chosen = np.flatnonzero(weights >= 0)
        threads = max(1, min(threads, len(chosen) // _LEAST_PER_THREAD))
        order, starts = _arrange(ground, chosen, threads)
        # An idle lane repeats its batch's first element, with no weight.
        members = chosen[np.where(order < 0, order[:, :1], order)]
        table = ground.cells[members][..., symmetry.NODE_ORDER].swapaxes(1, 2)

        first_use = np.full(table.max() + 1, table.size)
        first_use[table.ravel()[::-1]] = np.arange(table.size)[::-1]
        nodes = table.ravel()[np.sort(first_use[first_use < table.size])]
        row_of = np.empty(len(first_use), np.uint32)
        row_of[nodes] = np.arange(len(nodes))
        read = np.ascontiguousarray(row_of[table])

        # A thread adds forces on earlier threads' nodes to ghost rows of its own.
        write, ghosts = read.copy() if threads > 1 else read, np.empty(0, np.uint32)
        for start, stop in pairwise(starts[1:]):
            foreign = read[start:stop] <= read[:start].max()
            shared, ghost = np.unique(read[start:stop][foreign], return_inverse=True)
            write[start:stop][foreign] = len(nodes) + len(ghosts) + ghost
            ghosts = np.concatenate([ghosts, shared])
        ghost_rows = np.column_stack([len(nodes) + np.arange(len(ghosts)), ghosts])

        elements = Elements(
            read,
            write,
            ghost_rows,
            *_frames(ground, members, np.where(order < 0, 0, weights[members])),
            material_constants(ground.soil),
            np.zeros((0, POINT_COUNT, 6, WIDTH), np.float32),
            np.zeros(len(order), bool),
        )
        rows = len(nodes) + len(ghosts) + 1
        return cls(elements, np.column_stack([starts[:-1], starts[1:]]), nodes, rows + rows % 2)

    def yielding(self) -> Self:
        """The same elements, with soil that can yield and has not yet."""
        count = len(self.elements.has_yielded)
        relieved = aligned_zeros(count, POINT_COUNT, 6, WIDTH)
        return replace(
            self,
            elements=self.elements._replace(relieved=relieved, has_yielded=np.zeros(count, bool)),
        )

    def field(self, values: np.ndarray | None = None) -> np.ndarray:
        """A field of zeros, or of `values` given for all the ground's nodes as (node, 1 or 3)."""
        field = aligned_zeros(self.rows, 4)
        if values is not None:
            field[: len(self.nodes), :3] = values[self.nodes]
        return field

    def rows_of(self, nodes: np.ndarray) -> np.ndarray:
        order = np.argsort(self.nodes)
        return order[np.searchsorted(self.nodes, nodes, sorter=order)]

    def forces(self, u: np.ndarray) -> np.ndarray:
        """The internal forces for displacements `u`."""
        force = self.field()
        add_internal_forces(self.elements, self.spans, u, force, False)
        return force
