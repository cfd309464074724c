"""The fastest vibration of a model, which is what limits an explicit time step."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

Operator = Callable[[np.ndarray], np.ndarray]

_ITERATIONS = 30
_MARGIN = 1.05  # Lanczos approaches from below; 30 iterations get within about 1%


def eigenvalue_bound(stiffness: Operator, inverse_mass: Operator, scale: np.ndarray) -> float:
    """A little more than the largest eigenvalue of M^-1 K, by the Lanczos method.

    `scale` is the square root of the lumped mass, so that the random start favours no node.
    """
    residual = scale * (np.random.default_rng(0).random(scale.shape, np.float32) - 0.5)
    previous = np.zeros_like(residual)
    diagonal, norms = [], []
    for _ in range(_ITERATIONS):
        shape = inverse_mass(residual)
        norm = float(np.sqrt(np.vdot(residual, shape)))
        residual *= 1 / norm
        shape *= 1 / norm
        following = stiffness(shape)
        diagonal.append(float(np.vdot(following, shape)))
        norms.append(norm)
        following -= diagonal[-1] * residual + norm * previous
        previous, residual = residual, following
    return _MARGIN * eigvalsh_tridiagonal(np.array(diagonal), np.array(norms[1:]))[-1]
