"""The 32-node mass-lumped tetrahedron of Geevers, Mulder and van der Vegt (2018, 2019).

Its space holds every cubic. Its nodes are also a quadrature rule with positive weights, which makes
the mass matrix diagonal. Points here are barycentric, one to a row.
"""

from itertools import permutations
from math import sqrt

import numpy as np
from skfem import ElementH1
from skfem.refdom import RefTet

_CORNERS = np.eye(4)
_ON_EDGE = (3 - sqrt(3 * (sqrt(2) - 1))) / 6
_ON_FACE = (4 - sqrt(2)) / 12


def _leaning(groups: list[list[int]], share: float) -> list[np.ndarray]:
    """For each corner of each group, the point that gives the group's other corners `share`."""
    return [
        share * _CORNERS[group].sum(axis=0) + (1 - share * len(group)) * _CORNERS[corner]
        for group in groups
        for corner in group
    ]


def _arrangements(*values: float) -> list[tuple[float, ...]]:
    return sorted(set(permutations(values)))


# In scikit-fem's order: corners, edges, faces, interior.
NODES = np.array(
    [
        *_CORNERS,
        *_leaning(RefTet.edges, _ON_EDGE),
        *_leaning(RefTet.facets, _ON_FACE),
        *_leaning([[0, 1, 2, 3]], 1 / 6),
    ]
)
MASS_WEIGHTS = np.repeat(
    [(41 - 9 * sqrt(2)) / 41160, (8 + 9 * sqrt(2)) / 13720, (10 - sqrt(2)) / 1715, 3 / 140],
    [4, 12, 12, 4],
)

_A, _B, _C, _D = 0.08360982293995379, 0.3195556046935656, 0.06366100187501753, 0.3362519222398494
STRESS_POINTS = np.array(
    [
        *_arrangements(_A, _A, _A, 1 - 3 * _A),
        *_arrangements(_B, _B, _B, 1 - 3 * _B),
        *_arrangements(_C, _C, _D, 1 - 2 * _C - _D),
        (0.25, 0.25, 0.25, 0.25),
    ]
)
STRESS_WEIGHTS = np.repeat(
    [0.008382813462606309, 0.01062803097330636, 0.005973459577178217, 0.01894177399687740],
    [4, 4, 12, 1],
)

_POWERS = np.array(
    [
        powers
        for pattern in [(1, 0, 0, 0), (2, 1, 0, 0), (2, 1, 1, 0), (2, 1, 1, 1)]
        for powers in _arrangements(*pattern)
    ]
)


def _monomials(points: np.ndarray, powers: np.ndarray) -> np.ndarray:
    return (points[..., None, :] ** powers).prod(axis=-1)


_COEFFICIENTS = np.linalg.inv(_monomials(NODES, _POWERS))


def shape_values(points: np.ndarray) -> np.ndarray:
    """Each node's shape function at barycentric `points` (..., 4): (..., 32)."""
    return _monomials(points, _POWERS) @ _COEFFICIENTS


def shape_slopes(points: np.ndarray) -> np.ndarray:
    """Shape functions' derivatives by each barycentric coordinate: (4, ..., 32)."""
    return np.array(
        [
            _POWERS[:, k] * _monomials(points, np.maximum(_POWERS - _CORNERS[k], 0)) @ _COEFFICIENTS
            for k in range(4)
        ]
    )


class ElementTetLumped32(ElementH1):
    """The element for scikit-fem. It conforms where each tetrahedron's corners ascend."""

    nodal_dofs, edge_dofs, facet_dofs, interior_dofs = 1, 2, 3, 4
    maxdeg = 5
    dofnames = ["u"] * 10
    doflocs = NODES[:, 1:]
    refdom = RefTet

    def lbasis(self, X: np.ndarray, i: int) -> tuple[np.ndarray, np.ndarray]:
        points = np.stack([1 - X.sum(axis=0), *X], axis=-1)
        slopes = shape_slopes(points)[..., i]
        return shape_values(points)[..., i], slopes[1:] - slopes[0]
