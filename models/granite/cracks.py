"""The area, length and width of the cracks in a mask, in pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components, dijkstra
from skimage.graph import pixel_graph
from skimage.morphology import remove_small_holes, remove_small_objects, skeletonize

SPECK = 8  # pixels; pieces and holes no larger than this are noise
_STRIDE = 5  # pixels between the corners of a measured line; single steps would add up to 8%


class Cracks(NamedTuple):
    area: float
    length: float  # of the centre lines of all pieces and branches
    width: float  # the mean: area over length. NaN without a crack


def measure_cracks(crack: np.ndarray) -> Cracks:
    """Measure a boolean mask, (row, column)."""
    crack = remove_small_objects(crack, max_size=SPECK, connectivity=2)
    if not crack.any():
        return Cracks(0.0, 0.0, np.nan)
    (box,) = ndimage.find_objects(crack.view(np.uint8))
    solid = remove_small_holes(np.pad(crack[box], SPECK), max_size=SPECK)
    area, length = float(crack.sum()), max(_centre_line_length(solid), 1.0)
    return Cracks(area, length, area / length)


def _centre_line_length(crack: np.ndarray) -> float:
    skeleton = skeletonize(crack, method="lee")  # the default eats into diagonal cracks
    points = np.argwhere(skeleton)
    radii = ndimage.distance_transform_edt(crack)[skeleton] - 0.5
    graph, _ = pixel_graph(skeleton, connectivity=2, sparse_type="array")
    is_tip = np.diff(graph.indptr) <= 1
    length = 0.0
    for path, is_branch in _paths(graph):
        corners = points[[*path[:-1:_STRIDE], path[-1]]]
        along = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
        if is_branch and along < 2 * radii[path[-1]] + 2:
            continue  # a bump on the crack's wall
        # Thinning stops short of a tip by half the width there.
        length += along + is_tip[path[0]] * radii[path[0]] + (not is_branch) * radii[path[-1]]
    return float(length)


def _paths(graph: np.ndarray) -> Iterator[tuple[list[int], bool]]:
    """Cover a skeleton with paths: each piece's longest, then branches from their far ends.

    Yields each path's nodes, and whether it ends on an earlier path.
    """
    count, pieces = connected_components(graph, directed=False)
    roots = np.unique(pieces, return_index=True)[1]
    distances = dijkstra(graph, indices=roots, min_only=True)
    roots = np.ravel(ndimage.maximum_position(distances, pieces, range(count)))
    distances, parents, _ = dijkstra(graph, indices=roots, min_only=True, return_predecessors=True)
    covered = np.zeros(len(pieces), bool)
    for start in np.argsort(-distances):
        if covered[start]:
            continue
        path = [start]
        while not covered[path[-1]] and parents[path[-1]] >= 0:
            path.append(parents[path[-1]])
        yield path, bool(covered[path[-1]])
        covered[path] = True
