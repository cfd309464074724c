"""How far each class has moved, by digital image correlation with the first frame.

A class's centroid would not do: it stays put when the two sides of a crack move apart.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

WINDOW = 20  # pixels a side
REACH = 6  # pixels that a window may move between frames
LEAST_CORRELATION = 0.75
_MOST_A_SIDE = 10
_SEARCH = WINDOW + 2 * REACH


def _windows(image: np.ndarray, corners: np.ndarray, size: int) -> np.ndarray:
    return sliding_window_view(image, (size, size))[corners[:, 0], corners[:, 1]]


class DriftTracker:
    """Follows a grid of windows of the first frame, each from where it was last found."""

    def __init__(self, grey: np.ndarray, mask: np.ndarray, classes: int) -> None:
        self.shape = grey.shape
        room = np.array(grey.shape) - WINDOW - 2 * REACH
        counts = np.clip(room // WINDOW + 1, 0, _MOST_A_SIDE)
        lines = [
            REACH + np.linspace(0, r, n).astype(int) for r, n in zip(room, counts, strict=True)
        ]
        self.corners = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2)
        self.offsets = np.zeros_like(self.corners)
        self.shares = np.zeros((len(self.corners), classes))
        if len(self.corners):
            labels = _windows(mask, self.corners, WINDOW)
            self.shares = (labels[..., None] == np.arange(classes)).mean(axis=(1, 2))
            windows = _windows(grey, self.corners, WINDOW).astype(float)
            windows -= windows.mean(axis=(1, 2), keepdims=True)
            windows /= np.maximum(np.linalg.norm(windows, axis=(1, 2), keepdims=True), 1e-9)
            self._spectra = fft.rfft2(windows, (_SEARCH, _SEARCH)).conj()

    def drift(self, grey: np.ndarray) -> np.ndarray:
        """For the next frame, (class, 3) in pixels: mean movement right, up, and mean distance.

        Windows count for a class by its share of them. NaN where too few are found again.
        """
        result = np.full((self.shares.shape[1], 3), np.nan)
        if grey.shape != self.shape or not len(self.corners):
            return result
        moves, found = self._follow(grey)
        weights = self.shares * found[:, None]
        measures = np.column_stack([moves[:, 1], -moves[:, 0], np.hypot(*moves.T)])
        enough = weights.sum(axis=0) > self.shares.sum(axis=0) / 2
        result[enough] = weights.T[enough] @ measures / weights.sum(axis=0)[enough, None]
        return result

    def _follow(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each window's movement (down, right) since the first frame, and whether it was found."""
        starts = np.clip(self.corners + self.offsets - REACH, 0, np.array(self.shape) - _SEARCH)
        correlation = self._correlate(_windows(grey, starts, _SEARCH).astype(float))
        each, last = np.arange(len(starts)), 2 * REACH
        peaks = np.column_stack(divmod(correlation.reshape(len(each), -1).argmax(axis=1), last + 1))
        rows, columns = np.clip(peaks, 1, last - 1).T
        top = correlation[each, rows, columns]
        found = (top > LEAST_CORRELATION) & ((peaks > 0) & (peaks < last)).all(axis=1)
        self.offsets[found] = (starts + peaks - self.corners)[found]
        # Between pixels, the peak is that of a parabola through its neighbours.
        before = np.stack(
            [correlation[each, rows - 1, columns], correlation[each, rows, columns - 1]]
        )
        after = np.stack(
            [correlation[each, rows + 1, columns], correlation[each, rows, columns + 1]]
        )
        between = (after - before) / (2 * np.maximum(2 * top - before - after, 1e-9))
        exact = top > 1 - 1e-9
        return self.offsets + between.T * (found & ~exact)[:, None], found

    def _correlate(self, areas: np.ndarray) -> np.ndarray:
        """Normalised cross-correlation of each window at every place in its search area."""
        places = 2 * REACH + 1
        products = fft.irfft2(fft.rfft2(areas) * self._spectra)[:, :places, :places]
        inside = np.arange(_SEARCH) - np.arange(places)[:, None]
        box = ((inside >= 0) & (inside < WINDOW)).astype(float)
        scatter = box @ areas**2 @ box.T - (box @ areas @ box.T) ** 2 / WINDOW**2
        return products / np.sqrt(np.maximum(scatter, 1e-9))
