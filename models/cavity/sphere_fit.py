"""The paper's classical baseline: fit a sphere to reflection times by least squares."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from karstwave.features.rays import reflected_paths, ring_positions

_ITERATIONS = 30


class SphereFit(RegressorMixin, BaseEstimator):
    """Finds the sphere whose P-wave reflections best match one time (s) for each sensor.

    Sensors are evenly spaced on a ring of `radius` m, and waves travel at `speed` m/s from
    `launch_time` s. Nothing is learnt. The search stays within two radii of the source.
    """

    def __init__(self, radius: float, speed: float, launch_time: float = 0.0) -> None:
        self.radius, self.speed, self.launch_time = radius, speed, launch_time

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        self.sensors_ = ring_positions(self.radius, np.shape(X)[1])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """x, y, cover and diameter (record, 4) in m, by Levenberg-Marquardt on all at once."""
        paths = (np.asarray(X) - self.launch_time) * self.speed
        low, high = self.radius * np.array([[-2, -2, 0.01, 0], [2, 2, 2, 2]])
        spheres = np.tile(self.radius * np.array([0, 0, 0.5, 0.5]), (len(paths), 1))
        lengths, slopes = reflected_paths(spheres, self.sensors_)
        caution = np.full(len(paths), 0.1)
        for _ in range(_ITERATIONS):
            downhill = np.einsum("rsl,rs->rl", slopes, paths - lengths)
            pinned = np.where(downhill < 0, spheres <= low, spheres >= high)
            free = slopes * ~pinned[:, None]
            curvature = free.swapaxes(1, 2) @ free + caution[:, None, None] * np.eye(4)
            move = np.linalg.solve(curvature, (downhill * ~pinned)[..., None])[..., 0]
            trial = (spheres + move).clip(low, high)
            new_lengths, new_slopes = reflected_paths(trial, self.sensors_)
            better = ((new_lengths - paths) ** 2).sum(axis=1) < ((lengths - paths) ** 2).sum(axis=1)
            spheres[better], lengths[better], slopes[better] = (
                trial[better],
                new_lengths[better],
                new_slopes[better],
            )
            caution = np.where(better, caution / 5, caution * 5).clip(1e-9)
        return spheres
