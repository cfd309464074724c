"""What every segmenter shares: standardising, shrinking, and working through images in tiles.

An image is float32, (row, column, channel), with 1 channel or 3. A mask is uint8,
(row, column), and holds each pixel's class from 0, or UNLABELLED.
"""

from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator

from karstwave.errors import InputError
from karstwave.readers.images import UNLABELLED, to_grey

TILE = 512  # pixels a side, after shrinking
MARGIN = 64  # pixels round a tile: more than any segmenter sees, and a multiple of the padding


def _by_channel(image: np.ndarray, size: tuple[int, int], method: Image.Resampling) -> np.ndarray:
    planes = [Image.fromarray(plane).resize(size, method) for plane in np.moveaxis(image, 2, 0)]
    return np.stack([np.asarray(plane) for plane in planes], axis=-1)


def tile_corners(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    return list(product(range(0, shape[0], TILE), range(0, shape[1], TILE)))


def pad_to_multiple(image: np.ndarray, multiple: int) -> np.ndarray:
    """Mirror the last rows and columns outward."""
    rows, columns = (-size % multiple for size in image.shape[:2])
    return np.pad(image, ((0, rows), (0, columns), (0, 0)), "symmetric")


class Segmenter(BaseEstimator):
    """Gives every pixel a class. Subclasses supply `_learn` and `_scores`."""

    shrink: int  # images are averaged over squares of this many pixels a side
    sees_colour = True

    def fit(self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> Self:
        coloured = self.sees_colour and any(image.shape[2] == 3 for image in images)
        self.channels_ = 3 if coloured else 1
        small = [self._shrunk(image) for image in images]
        means = np.array([image.mean(dtype=float) for image in small])
        self.mean_ = float(means.mean())
        self.spread_ = float(np.sqrt(np.mean([x.var(dtype=float) for x in small]) + means.var()))
        if not self.spread_ > 1e-9:
            raise InputError("the training images are blank")
        masks = [self._shrunk_mask(mask) for mask in masks]
        counts = np.sum([np.bincount(m.ravel(), minlength=256) for m in masks], axis=0)[:UNLABELLED]
        if np.count_nonzero(counts) < 2:
            raise InputError("the training masks must show at least two classes")
        self.counts_ = np.trim_zeros(counts, "b")
        self._learn([(image - self.mean_) / self.spread_ for image in small], masks)
        return self

    def predict(self, image: np.ndarray) -> np.ndarray:
        """The mask of one image of any size."""
        x, k = self.prepare(image), self.shrink
        mask = np.empty((k * x.shape[0], k * x.shape[1]), np.uint8)
        for row, column in tile_corners(x.shape):
            top, left = max(row - MARGIN, 0), max(column - MARGIN, 0)
            scores = self._scores(x[top : row + TILE + MARGIN, left : column + TILE + MARGIN])
            if k > 1:
                size = k * scores.shape[1], k * scores.shape[0]
                scores = _by_channel(scores, size, Image.Resampling.BILINEAR)
            inner = scores[k * (row - top) :, k * (column - left) :][: k * TILE, : k * TILE]
            mask[k * row : k * (row + TILE), k * column : k * (column + TILE)] = inner.argmax(-1)
        return mask[: image.shape[0], : image.shape[1]]

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """The image as the segmenter sees it: shrunk, and standardised as in training."""
        return (self._shrunk(image) - self.mean_) / self.spread_

    def _shrunk(self, image: np.ndarray) -> np.ndarray:
        if image.shape[2] != self.channels_:
            image = np.repeat(to_grey(image)[..., None], self.channels_, axis=2)
        if self.shrink == 1:
            return image
        image = pad_to_multiple(image, self.shrink)
        size = image.shape[1] // self.shrink, image.shape[0] // self.shrink
        return _by_channel(image, size, Image.Resampling.BOX)

    def _shrunk_mask(self, mask: np.ndarray) -> np.ndarray:
        k = self.shrink
        return pad_to_multiple(mask[..., None], k)[k // 2 :: k, k // 2 :: k, 0]

    def _learn(self, images: list[np.ndarray], masks: list[np.ndarray]) -> None:
        """Fit to prepared images."""
        raise NotImplementedError

    def _scores(self, tile: np.ndarray) -> np.ndarray:
        """float32 (row, column, class) for a prepared tile; the highest score wins."""
        raise NotImplementedError
