"""Ray theory: the shortest path from the source to a sensor by way of a sphere's surface."""

import numpy as np

_HALVINGS = 14  # the length is stationary there, so its error is the square of the angle's


def ring_positions(radius: float, count: int) -> np.ndarray:
    """Evenly spaced surface points, anticlockwise from +x: (count, 3), m."""
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])


def _length_and_direction(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return length, vectors / length


def reflected_paths(cavities: np.ndarray, sensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Path lengths (cavity, sensor) in m, and their derivatives by each label (cavity, sensor, 4).

    `cavities` is (cavity, 4): x, y, cover and diameter. `sensors` is (sensor, 3).
    """
    radius = cavities[:, None, 3:] / 2
    centre = cavities[:, None, :3] * [1, 1, -1] - radius * [0, 0, 1]
    near, to_source = _length_and_direction(-centre)
    far, to_sensor = _length_and_direction(sensors - centre)
    spread = np.arccos((to_source * to_sensor).sum(axis=-1, keepdims=True).clip(-1, 1))

    def lengthening(distance: np.ndarray, angle: np.ndarray) -> np.ndarray:
        return (
            distance
            * np.sin(angle)
            / np.sqrt(distance**2 + radius**2 - 2 * distance * radius * np.cos(angle))
        )

    # The reflection lies on the arc between those two directions, where the angles match.
    turn = spread / 2
    for halving in range(2, _HALVINGS + 2):
        turn = (
            turn
            - np.sign(lengthening(near, turn) - lengthening(far, spread - turn))
            * spread
            / 2**halving
        )
    _, normal = _length_and_direction(np.sin(spread - turn) * to_source + np.sin(turn) * to_sensor)
    down, incident = _length_and_direction(centre + radius * normal)
    up, reflected = _length_and_direction(centre + radius * normal - sensors)
    by_centre = incident + reflected
    by_diameter = ((by_centre * normal).sum(axis=-1, keepdims=True) - by_centre[..., 2:]) / 2
    return (down + up)[..., 0], np.concatenate([by_centre * [1, 1, -1], by_diameter], axis=-1)
