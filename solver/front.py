"""Which batches and nodes the first wave can have reached, so that the rest are skipped."""

import numpy as np

from karstwave.solver.batches import Batches
from karstwave.solver.ground import Ground

_HASTE = 1.05  # the front keeps ahead of the P wave by this factor, and by an element or so


class _Prefixes:
    """Finds, in each thread's run of items, the shortest prefix that holds all within a radius."""

    def __init__(self, distances: np.ndarray, stops: np.ndarray) -> None:
        runs = np.split(distances, stops)[:-1]
        self._nearest_later = [np.minimum.accumulate(run[::-1])[::-1].copy() for run in runs]
        self._starts = [0, *stops[:-1].tolist()]

    def within(self, radius: float) -> np.ndarray:
        pairs = zip(self._starts, self._nearest_later, strict=True)
        return np.array([(start, start + nearest.searchsorted(radius)) for start, nearest in pairs])


class Front:
    def __init__(self, ground: Ground, batches: Batches, onset: float) -> None:
        """`onset` is when waves leave the source, s."""
        self._onset = onset
        plan, table = ground.mesh.plan, batches.elements.read_nodes.reshape(-1, 32 * 8)
        self._lead = plan.footprint + plan.surface_size
        speeds = _HASTE * ground.by_element("p_speed")
        self._speed, self._top_speed = _HASTE * ground.materials[0].p_speed, speeds.max()
        faster = ground.positions[ground.cells[speeds > self._speed]]
        self._to_faster = np.linalg.norm(faster, axis=-1).min(initial=1e9)
        to_batch = np.linalg.norm(ground.positions, axis=1)[batches.nodes][table].min(axis=1)
        to_pair = np.full(batches.rows // 2, np.inf)
        np.minimum.at(to_pair, table.ravel() // 2, to_batch.repeat(table.shape[1]))
        stops = batches.spans[:, 1]
        self._batches = _Prefixes(to_batch, stops)
        self._pairs = _Prefixes(
            to_pair, np.maximum.accumulate(table.max(axis=1))[stops - 1].astype(int) // 2 + 1
        )

    def _radius(self, time: float) -> float:
        radius = self._lead + self._speed * max(time - self._onset, 0)
        return radius + max(radius - self._to_faster, 0) * (self._top_speed / self._speed - 1)

    def batches(self, time: float) -> np.ndarray:
        """Each thread's range of batches at `time` (s): (thread, 2)."""
        return self._batches.within(self._radius(time))

    def rows(self, time: float) -> np.ndarray:
        """Each thread's even range of rows at `time` (s): (thread, 2)."""
        return 2 * self._pairs.within(self._radius(time))
