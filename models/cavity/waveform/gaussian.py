"""Gaussian errors that are partly each channel's own, and partly shared by all.

The covariance is block diagonal plus low rank, so by Woodbury's identity the cost grows only in
proportion to the number of channels.
"""

from functools import cached_property

import numpy as np


def _inverse_root(covariance: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of the Cholesky factor, and the logarithm of the covariance's determinant."""
    factor = np.linalg.cholesky(covariance)
    return np.linalg.inv(factor), 2 * float(np.log(factor.diagonal(0, -2, -1)).sum())


class Gaussian:
    """Errors with covariance `own` (channel, k, k), plus a standard normal amount of each mode.

    `modes` is (mode, channel, k).
    """

    def __init__(self, own: np.ndarray, modes: np.ndarray) -> None:
        self._root, own_size = _inverse_root(own)
        self._modes = self._apart(modes)
        root, shared_size = _inverse_root(np.eye(len(modes)) + self._modes @ self._modes.T)
        self._basis = root @ self._modes
        self._to_amounts = self._basis.T @ root
        self.log_determinant = own_size + shared_size
        # How far, from 0 to 1, a record decides each mode's amount.
        self.resolved = 1 - (root**2).sum(axis=0)

    def _apart(self, residuals: np.ndarray) -> np.ndarray:
        white = residuals.swapaxes(0, 1) @ self._root.swapaxes(1, 2)
        return white.swapaxes(0, 1).reshape(len(residuals), -1)

    def whiten(self, residuals: np.ndarray) -> np.ndarray:
        """`residuals` (n, channel, k) as rows whose squared length is their chi-squared.

        A row holds what is left on each channel, and then the likeliest amount of each mode.
        """
        white = self._apart(residuals)
        amounts = white @ self._to_amounts
        return np.hstack([white - amounts @ self._modes, amounts])

    def explain(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The precision times `residual` (channel, k), and the likeliest amount of each mode."""
        left, amounts = np.split(self.whiten(residual[None])[0], [residual.size])
        return (left.reshape(len(residual), 1, -1) @ self._root)[:, 0], amounts

    @cached_property
    def own_precision(self) -> np.ndarray:
        """The diagonal blocks (channel, k, k) of the covariance's inverse."""
        shared = self._basis.reshape(-1, *self._root.shape[:2]).swapaxes(0, 1) @ self._root
        return self._root.swapaxes(1, 2) @ self._root - shared.swapaxes(1, 2) @ shared
