"""Lays a set of elements out for the force kernel: in batches of eight, shared among threads.

Each thread gets a wedge of ground, ordered outwards from the source. Nodes are numbered as the
batches reach them. So memory is read nearly in order, and what the waves have reached is a prefix.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from karstwave.solver import symmetry
from karstwave.solver.forces import POINT_COUNT, Elements, add_internal_forces
from karstwave.solver.ground import Ground
from karstwave.solver.lanes import WIDTH, aligned_zeros
from karstwave.solver.mohr_coulomb import YIELDS, material_constants

_LEAST_PER_THREAD = 128  # elements; fewer are not worth waking a thread for


def _z_order(points: np.ndarray) -> np.ndarray:
    """Each point's place along a Morton curve, which keeps neighbours together."""
    cells = ((points - points.min()) / (np.ptp(points) + 1) * 1024).astype(np.int64)
    return np.sum([(cells >> bit & 1) @ [1, 2, 4] << 3 * bit for bit in range(10)], axis=0)


def _arrange(ground: Ground, chosen: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `chosen` by batch (batch, 8), -1 where idle; and each thread's first batch."""
    centres = ground.mesh.points[ground.mesh.tetrahedra[chosen]].mean(axis=1)
    azimuth = np.arctan2(centres[:, 1], centres[:, 0])
    sort = (2 * ground.kinds + ground.mesh.curved)[chosen]  # a batch's elements are all of one sort
    shell = np.linalg.norm(centres, axis=1) // (2 * ground.mesh.plan.surface_size)
    wedges = []
    for wedge in np.array_split(np.argsort(azimuth, kind="stable"), threads):
        wedge = wedge[np.lexsort([_z_order(centres[wedge]), shell[wedge]])]
        sorts = [wedge[sort[wedge] == one] for one in np.unique(sort)]
        padded = [np.pad(one, (0, -len(one) % WIDTH), constant_values=-1) for one in sorts]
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


def _ghosts(read: np.ndarray, starts: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give a batch rows of its own for the nodes of another thread, or of another damping.

    A node belongs to the first batch that uses it. Returns the rows to write, each ghost's node and
    excess of damping, and each node's share of damping.
    """
    levels, level = np.unique(shares, return_inverse=True)
    group = np.arange(len(starts) - 1).repeat(np.diff(starts)) * len(levels) + level
    newest = np.maximum.accumulate(read.max(axis=(1, 2)))
    owner = group.repeat(np.diff(newest.astype(int), prepend=-1))
    foreign = owner[read] != group[:, None, None]
    pairs, ghost = np.unique(
        (group[:, None, None] * len(owner) + read)[foreign], return_inverse=True
    )
    write = read.copy() if len(pairs) else read
    write[foreign] = len(owner) + ghost
    (groups, nodes), share = np.divmod(pairs, len(owner)), levels[owner % len(levels)]
    return write, nodes, (levels[groups % len(levels)] - share[nodes]).astype(np.float32), share


@dataclass(frozen=True)
class Batches:
    """Elements ready for the kernel. Fields over their nodes are (rows, 4) float32."""

    elements: Elements
    spans: np.ndarray  # (thread, 2): ranges of batches
    members: np.ndarray  # (batch, 8): the element in each lane
    nodes: np.ndarray  # the node in each row; ghost rows and spare ones come after these
    damping_share: np.ndarray  # of each of those rows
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
        kinds = ground.kinds[members[:, 0]]
        table = ground.cells[members][..., symmetry.NODE_ORDER].swapaxes(1, 2)

        first_use = np.full(table.max() + 1, table.size)
        first_use[table.ravel()[::-1]] = np.arange(table.size)[::-1]
        nodes = table.ravel()[np.sort(first_use[first_use < table.size])]
        row_of = np.empty(len(first_use), np.uint32)
        row_of[nodes] = np.arange(len(nodes))
        read = np.ascontiguousarray(row_of[table])

        write, ghosts, excess, share = _ghosts(read, starts, ground.damping_shares[kinds])
        ghost_rows = np.column_stack([len(nodes) + np.arange(len(ghosts)), ghosts])
        elements = Elements(
            read,
            write,
            ghost_rows,
            *_frames(ground, members, np.where(order < 0, 0, weights[members])),
            np.array([*map(material_constants, ground.materials)])[kinds],
            np.zeros((0, POINT_COUNT, 6, WIDTH), np.float32),
            np.zeros(len(order), bool),
            excess,
            np.zeros((0, 4), np.float32),
        )
        rows, spans = len(nodes) + len(ghosts) + 1, np.column_stack([starts[:-1], starts[1:]])
        return cls(elements, spans, members, nodes, share, rows + rows % 2)

    def for_stepping(self) -> Self:
        """The same elements, with soil that can yield and has not yet, and with its damping."""
        elements, count = self.elements, len(self.members)
        if elements.materials[:, YIELDS].any():
            relieved = aligned_zeros(count, POINT_COUNT, 6, WIDTH)
            elements = elements._replace(relieved=relieved, has_yielded=np.zeros(count, bool))
        if np.ptp(self.damping_share) or elements.ghost_excess.any():
            elements = elements._replace(excess=self.field())
        return replace(self, elements=elements)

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
