"""Watching the inside of a solve: motion at chosen points, and where the soil has yielded."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from karstwave.meshing.mesh import Mesh
from karstwave.solver import element
from karstwave.solver.stepper import Stepper

_NEIGHBOURS = 24  # elements to try for each point
_SLACK = 0.02  # of an element, by which a point may lie outside it


class Places(NamedTuple):
    """Points in the ground."""

    element: np.ndarray  # (point): -1 in a cavity or outside the mesh
    barycentric: np.ndarray  # (point, 4)

    @classmethod
    def find(cls, mesh: Mesh, points: np.ndarray) -> Self:
        """The places of `points` (n, 3), taking elements as straight."""
        corners = mesh.points[mesh.tetrahedra]
        to_barycentric = np.linalg.inv(np.insert(corners, 0, 1, axis=2))
        _, near = KDTree(corners.mean(axis=1)).query(points, _NEIGHBOURS)
        best, shares = np.full(len(points), -1), np.full((len(points), 4), -_SLACK)
        for candidates in np.transpose(near):
            tried = np.einsum(
                "pi,pij->pj", np.insert(points, 0, 1, axis=1), to_barycentric[candidates]
            )
            better = tried.min(axis=1) > shares.min(axis=1)
            best[better], shares[better] = candidates[better], tried[better]
        return cls(best, shares)


class Frame(NamedTuple):
    time: float  # s
    displacement: np.ndarray  # (point, 3), m
    velocity: np.ndarray  # (point, 3), m/s: the mean since the frame before, which hides ripple
    yielded: np.ndarray  # (element): the share of its stress points that ever have


class Camera:
    """A watcher for `simulate`, which takes a frame at the first step past each of `times` (s)."""

    def __init__(self, places: Places, times: np.ndarray) -> None:
        self.places, self.frames = places, list[Frame]()
        self._times = times
        self._probes: sparse.csr_array | None = None

    def _probes_for(self, stepper: Stepper) -> sparse.csr_array:
        cells, at = self.places
        weights = (element.shape_values(at) * (cells >= 0)[:, None]).astype(np.float32)
        rows = stepper.batches.rows_of(stepper.ground.cells)[cells]
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        return sparse.csr_array(
            (weights.ravel(), rows.ravel(), starts), (len(at), stepper.batches.rows)
        )

    def __call__(self, stepper: Stepper) -> None:
        time, taken = stepper.steps_taken * stepper.step, self.frames
        if time < self._times[:1].min(initial=np.inf):
            return
        self._times = self._times[self._times > time]
        if self._probes is None:
            self._probes = self._probes_for(stepper)
        displacement = self._probes @ stepper.nodes.displacement[:, :3]
        then, before = taken[-1][:2] if taken else (0, 0)
        taken.append(
            Frame(time, displacement, (displacement - before) / (time - then), _yielded(stepper))
        )


def _yielded(stepper: Stepper) -> np.ndarray:
    batches, shares = stepper.batches, np.zeros(len(stepper.ground.cells), np.float32)
    some = batches.elements.has_yielded
    if some.any():
        relieved = batches.elements.relieved[some]
        np.maximum.at(shares, batches.members[some], relieved.any(axis=2).mean(axis=1))
    return shares
