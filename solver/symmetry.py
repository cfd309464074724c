"""The element's gradient matrix, split by symmetry into a quarter of the work.

Three half-turns map a tetrahedron onto itself. With the identity they sort the 32 nodes into 8
orbits of four, and the 21 stress points into 5 orbits and the centroid. Along the axes of those
turns, a derivative only changes sign. So a four-point Hadamard transform on each orbit leaves four
independent 16 x 8 blocks in place of one 63 x 32 matrix.
"""

import numpy as np
from scipy.linalg import hadamard

from karstwave.solver import element

HADAMARD = hadamard(4)
# Row d holds the barycentric coordinates' derivatives along half-turn axis d.
AXES = HADAMARD[1:] / 4
AXES_VOLUME = 16.0  # of the reference tetrahedron in those axes, over its usual 1/6


def _by_orbit(points: np.ndarray) -> np.ndarray:
    """The order that puts each point's images next to it. Turn g swaps corners i and i ^ g."""
    images = [point[np.arange(4) ^ turn] for point in points for turn in range(4)]
    found = [int(np.abs(points - image).sum(axis=1).argmin()) for image in images]
    return np.array(list(dict.fromkeys(found)))


NODE_ORDER = _by_orbit(element.NODES)
_POINT_ORDER = _by_orbit(element.STRESS_POINTS)
POINTS = element.STRESS_POINTS[_POINT_ORDER]
WEIGHTS = (AXES_VOLUME * element.STRESS_WEIGHTS[_POINT_ORDER]).astype(np.float32)
CENTROID = 20
SPARE_SLOT = 3 * len(POINTS)


def _split_gradient() -> tuple[np.ndarray, np.ndarray]:
    """Blocks (4, 16, 8), and the slot, 3 * point + axis, that each block's row fills (4, 16)."""
    slopes = np.tensordot(AXES, element.shape_slopes(POINTS), 1)[..., NODE_ORDER]
    split = slopes.reshape(3, len(POINTS), 8, 4) @ HADAMARD / 4
    blocks, slots = np.zeros((4, 16, 8), np.float32), np.full((4, 16), SPARE_SLOT, np.uint32)
    for block in range(4):
        rows = [(4 * orbit, axis, block ^ (axis + 1)) for orbit in range(5) for axis in range(3)]
        if block:
            rows.append((CENTROID, block - 1, 0))
        for row, (point, axis, image) in enumerate(rows):
            blocks[block, row] = split[axis, point, :, block]
            slots[block, row] = 3 * (point + image) + axis
    return blocks, slots


BLOCKS, SLOTS = _split_gradient()
