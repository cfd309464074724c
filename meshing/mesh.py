"""A finished mesh, as plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from karstwave.meshing.plan import MeshPlan
from karstwave.meshing.sizes import is_round

# The corners of each edge, in the order of ten-node tetrahedra in VTK and scikit-fem.
EDGES = np.array([[0, 1], [1, 2], [0, 2], [0, 3], [1, 3], [2, 3]])
TOLERANCE = 1e-6  # m, within which a point is on a surface

_CORNERS = np.eye(4)
_PROBES = np.vstack([_CORNERS, _CORNERS[EDGES].mean(axis=1), (1 - _CORNERS) / 3, [[0.25] * 4]])
_LEAST_SQUEEZE, _EASINGS = 0.4, 10


def _jacobians(
    corners: np.ndarray, bulges: np.ndarray, at: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    first, second = EDGES.T
    bending = 4 * (at[:, None, first] * axes[:, second] + at[:, None, second] * axes[:, first])
    return (axes @ corners)[:, None] + bending @ bulges[:, None]


def squeezes(corners: np.ndarray, bulges: np.ndarray) -> np.ndarray:
    """Each element's least Jacobian over that of its straight form: 1 if straight, 0 if crushed."""
    axes = _CORNERS[1:] - _CORNERS[0]
    ratios = (
        np.linalg.det(_jacobians(corners, bulges, _PROBES, axes))
        / np.linalg.det(axes @ corners)[:, None]
    )
    return ratios.min(axis=1)


@dataclass(frozen=True)
class Mesh:
    """Tetrahedra whose edges are straight, except that they follow round cavities as parabolas."""

    plan: MeshPlan
    points: np.ndarray  # (point, 3), m
    tetrahedra: np.ndarray  # (element, 4); each row ascends
    within: np.ndarray | None = None  # (element): the cavity that each lies in, from 1; else 0

    @property
    def layer(self) -> np.ndarray:
        """The index of each element's layer."""
        return np.searchsorted(self.plan.interfaces, -self.points[self.tetrahedra, 2].mean(axis=1))

    def hollowed(self) -> "Mesh":
        """Without the elements inside empty cavities."""
        if self.within is None:
            return self
        kept = np.array([True, *(bool(cavity.fill) for cavity in self.plan.cavities)])[self.within]
        used, corners = np.unique(self.tetrahedra[kept], return_inverse=True)
        within = self.within[kept] if self.within[kept].any() else None
        return Mesh(self.plan, self.points[used], corners.reshape(-1, 4), within)

    @cached_property
    def bulges(self) -> np.ndarray:
        """How far each edge's middle lies off the straight line: (element, 6, 3), m.

        It lies on the wall, unless that would crush a thin element; then the edge bends less.
        """
        edges = self.tetrahedra[:, EDGES]
        bulges = np.zeros((*edges.shape[:-1], 3))
        for cavity in (one for one in self.plan.cavities if is_round(self.plan, one)):
            spokes = self.points - cavity.centre
            on_wall = np.abs(np.linalg.norm(spokes, axis=1) - cavity.radius) < TOLERANCE
            bent = on_wall[edges].all(axis=-1)
            middles = spokes[edges[bent]].mean(axis=1)
            bulges[bent] = middles * (cavity.radius / np.linalg.norm(middles, axis=1)[:, None] - 1)
        curved = bulges.any(axis=(1, 2))
        corners, bends = self.points[self.tetrahedra[curved]], bulges[curved]
        names = edges[curved] @ [len(self.points), 1]
        for _ in range(_EASINGS):
            bends[np.isin(names, names[squeezes(corners, bends) < _LEAST_SQUEEZE])] *= 0.7
        bulges[curved] = bends
        return bulges

    @cached_property
    def curved(self) -> np.ndarray:
        """Whether each element has a bent edge."""
        return np.abs(self.bulges).max(axis=(1, 2)) > 0

    def signed_volumes(self) -> np.ndarray:
        """Of the straight tetrahedra, m3: positive where the corners are in right-handed order."""
        corners = self.points[self.tetrahedra]
        return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6

    def positions(self, at: np.ndarray) -> np.ndarray:
        """Where barycentric points `at` (p, 4) lie in each element: (element, p, 3), m."""
        return at @ self.points[self.tetrahedra] + 4 * at[:, EDGES].prod(axis=2) @ self.bulges

    def jacobians(self, at: np.ndarray, axes: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Position's derivatives along barycentric `axes` (3, 4) at `at`: (cell, p, axis, 3)."""
        return _jacobians(self.points[self.tetrahedra[cells]], self.bulges[cells], at, axes)
