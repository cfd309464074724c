"""What a network has to beat: thresholds on brightness, and a classifier of single pixels."""

import math

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import HistGradientBoostingClassifier

from karstwave.models.granite.segmenter import TILE, Segmenter, pad_to_multiple, tile_corners
from karstwave.readers.images import UNLABELLED


class ThresholdSegmenter(Segmenter):
    """Gives each band of brightness the class that is commonest in it.

    On the training pixels, no set of thresholds between those bands is more accurate.
    """

    sees_colour = False

    def __init__(self, bands: int = 256, shrink: int = 1) -> None:
        self.bands, self.shrink = bands, shrink

    def _learn(self, images: list[np.ndarray], masks: list[np.ndarray]) -> None:
        darkest, brightest = min(x.min() for x in images), max(x.max() for x in images)
        edges = np.linspace(darkest, brightest, self.bands + 1)
        bins = [edges, np.arange(len(self.counts_) + 1) - 0.5]
        counts = np.sum(
            [
                np.histogram2d(image.ravel(), mask.ravel(), bins)[0]
                for image, mask in zip(images, masks, strict=True)
            ],
            axis=0,
        )
        seen = counts.any(axis=1)
        centres = ((edges[:-1] + edges[1:]) / 2)[seen]
        self.thresholds_ = (centres[:-1] + centres[1:]) / 2
        self.shares_ = (counts[seen] / counts[seen].sum(axis=1, keepdims=True)).astype(np.float32)

    def _scores(self, tile: np.ndarray) -> np.ndarray:
        return self.shares_[np.searchsorted(self.thresholds_, tile[..., 0])]


class PixelSegmenter(Segmenter):
    """Boosted trees on each pixel's brightness, edges and texture at scales of 0.5 to 8 pixels.

    It learns from `pixels` labelled pixels, drawn from up to `tiles` evenly spread tiles.
    """

    def __init__(
        self, pixels: int = 150_000, tiles: int = 48, shrink: int = 1, seed: int = 0
    ) -> None:
        self.pixels, self.tiles, self.shrink, self.seed = pixels, tiles, shrink, seed

    def _learn(self, images: list[np.ndarray], masks: list[np.ndarray]) -> None:
        tiles = [
            (image[y : y + TILE, x : x + TILE], mask[y : y + TILE, x : x + TILE])
            for image, mask in zip(images, masks, strict=True)
            for y, x in tile_corners(mask.shape)
        ]
        tiles = [(image, mask) for image, mask in tiles if (mask != UNLABELLED).any()]
        tiles = tiles[:: math.ceil(len(tiles) / self.tiles)]
        random, features, labels = np.random.default_rng(self.seed), [], []
        for image, mask in tiles:
            labelled = np.flatnonzero(mask != UNLABELLED)
            chosen = random.permutation(labelled)[: self.pixels // len(tiles)]
            features.append(self._features(image)[chosen])
            labels.append(mask.ravel()[chosen])
        self.trees_ = HistGradientBoostingClassifier(
            max_iter=60, l2_regularization=1, early_stopping=False, random_state=self.seed
        ).fit(np.concatenate(features), np.concatenate(labels))

    def _scores(self, tile: np.ndarray) -> np.ndarray:
        scores = np.zeros((tile.shape[0] * tile.shape[1], len(self.counts_)), np.float32)
        known = self.trees_.classes_
        scores[:, known] = self.trees_.predict_proba(self._features(tile))[:, : len(known)]
        return scores.reshape(*tile.shape[:2], -1)

    @staticmethod
    def _features(image: np.ndarray) -> np.ndarray:
        padded = pad_to_multiple(image, 2)  # a slope takes two pixels
        features = multiscale_basic_features(padded, sigma_max=8, channel_axis=-1, workers=1)
        return features[: image.shape[0], : image.shape[1]].reshape(-1, features.shape[-1])
