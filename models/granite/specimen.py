"""A synthetic granite in uniaxial compression, whose classes and cracks are known exactly.

Its size, scale and timeline follow the paper. Its looks and movements are ours, and are drawn,
not simulated.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from karstwave.models.granite.cracks import Cracks

SIZE = 238  # pixels a side
SCALE = 0.17  # mm per pixel
STAGE_ENDS = 58 / 280, 197 / 280  # as shares of the test

# For biotite, quartz and feldspar, which are classes 1 to 3. Brightness runs from 0 to 1.
_SHARES = 0.12, 0.43, 0.45
_BRIGHTNESS = np.array([0.20, 0.54, 0.68])
_MOTTLING = np.array([0.04, 0.05, 0.02])
_STRIPES = np.array([0.03, 0.0, 0.045])
_CRACK_BRIGHTNESS, _NOISE = 0.09, 0.02
_GRAINS, _BORDER = 380, 16
_TIP = 3.0  # pixels over which a crack closes


class Specimen:
    """One crack starts above the middle and a second below it; they join, and then open."""

    def __init__(self, frames: int = 280, seed: int = 0) -> None:
        self.frames, self.seed = frames, seed
        random = np.random.default_rng(seed)
        self._rock, self._minerals = _grains(random, SIZE + 2 * _BORDER)
        wavelengths = np.array([210, 80, 37]) * random.uniform(0.8, 1.2, 3)
        self._waves = np.array([13, 4.5, 1.6]), 2 * np.pi / wavelengths, random.uniform(0, 7, 3)

    def frame(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The grey image and the mask, both uint8 (row, column)."""
        share, (y, x) = number / self.frames, np.indices((SIZE, SIZE)) + 0.5
        opening, across = self._opening(y[:, :1], share), x - self._path(y[:, :1])
        apart = np.sign(across) * ndimage.gaussian_filter1d(opening, 10, axis=0) / 2
        bulge, shortening = 0.004 * share * (x - SIZE / 2), 0.012 * share * y  # the base rises
        origin = np.array([y + shortening, x - apart - bulge]) + _BORDER - 0.5
        image = ndimage.map_coordinates(self._rock, origin, order=1)
        mask = ndimage.map_coordinates(self._minerals, origin, order=0)
        mask[np.abs(across) < opening / 2] = 0
        covered = np.clip(opening / 2 - np.abs(across) + 0.5, 0, np.minimum(opening, 1))
        image += covered * (_CRACK_BRIGHTNESS - image)
        random = np.random.default_rng([self.seed, number])
        image = image * random.normal(1, 0.015) + random.normal(0, _NOISE, image.shape)
        return (255 * image.clip(0, 1)).round().astype(np.uint8), mask

    def cracks(self, number: int) -> Cracks:
        """The true measures in pixels, integrated along the drawn curve and not from a mask."""
        y, step = np.linspace(0, SIZE, 20 * SIZE, endpoint=False, retstep=True)
        opening = self._opening(y + step / 2, number / self.frames)
        arcs = np.hypot(step, self._path(y + step) - self._path(y))
        area, length = float(opening.sum() * step), float(arcs[opening > 0].sum())
        return Cracks(area, length, area / length if length else np.nan)

    def _path(self, y: np.ndarray) -> np.ndarray:
        amplitudes, wavenumbers, phases = self._waves
        return SIZE / 2 + np.sin(y[..., None] * wavenumbers + phases) @ amplitudes

    def _opening(self, y: np.ndarray, share: float) -> np.ndarray:
        """The horizontal gap at each height, in pixels."""
        first, second = STAGE_ENDS
        inside = np.full(y.shape, -np.inf)
        for times, tops, bottoms in [
            ([0.04, first, second], [0.33, 0.28, -0.012], [0.33, 0.38, 0.572]),
            ([50 / 280, first, second], [0.74, 0.73, 0.548], [0.74, 0.75, 1.012]),
        ]:
            top, bottom = (SIZE * np.interp(share, times, ends) for ends in (tops, bottoms))
            inside = np.maximum(inside, np.minimum(y - top, bottom - y))
        widest = np.interp(share, [0, first, second, 1], [2.0, 2.5, 5.5, 10])
        return widest * (1 + 0.2 * np.sin(y / 17)) * np.sqrt(np.clip(inside / _TIP, 0, 1))


def _grains(random: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The brightness and class of interlocking grains, each with a tone and cleavage of its own."""

    def blotches(scale: float) -> np.ndarray:
        field = ndimage.gaussian_filter(random.normal(size=(size, size)), scale)
        return field / field.std()

    y, x = np.indices((size, size))
    ragged = np.stack([y + 2 * blotches(3), x + 2 * blotches(3)], axis=-1)
    _, grain = KDTree(random.uniform(0, size, (_GRAINS, 2))).query(ragged)
    mineral = random.choice(3, _GRAINS, p=_SHARES)[grain]
    tone, angle = random.normal(0, 0.04, _GRAINS)[grain], random.uniform(0, np.pi, _GRAINS)[grain]
    stripes = np.sin(1.2 * (x * np.cos(angle) + y * np.sin(angle)))
    rock = _BRIGHTNESS[mineral] + tone + _MOTTLING[mineral] * blotches(1.2)
    rock += _STRIPES[mineral] * stripes
    return ndimage.gaussian_filter(rock, 0.6), (mineral + 1).astype(np.uint8)
