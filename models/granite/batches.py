"""Training batches. Each depends on its step and the seed alone, so training resumes exactly."""

import numpy as np
from scipy import ndimage

from karstwave.readers.images import UNLABELLED

Batch = tuple[np.ndarray, np.ndarray]  # images (n, row, column, channel); masks (n, row, column)

PATCH = 64  # pixels a side
_LARGEST_FRAME = 512  # pixels a side; the paper's network trains on windows of larger images
_WIDENED = 0.4  # the share of patches whose cracks are widened
_CENTRES = 2000  # candidate patch centres kept for each class in each image


def _window(
    image: np.ndarray, mask: np.ndarray, centre: np.ndarray, shape: tuple[int, int]
) -> Batch:
    """A window moved to lie inside the image. One that cannot is padded, without labels."""
    furthest = np.maximum(np.subtract(mask.shape, shape), 0)
    top, left = np.clip(centre - np.array(shape) // 2, 0, furthest)
    inside = np.s_[top : top + shape[0], left : left + shape[1]]
    image, mask = image[inside], mask[inside]
    if mask.shape == shape:
        return image, mask
    extra = (0, shape[0] - mask.shape[0]), (0, shape[1] - mask.shape[1])
    return (
        np.pad(image, (*extra, (0, 0)), "symmetric"),
        np.pad(mask, extra, constant_values=UNLABELLED),
    )


def cracks_grow(masks: list[np.ndarray], crack: int) -> bool:
    """Whether the last third of the masks has over twice as much crack as the first third."""
    areas, third = [np.mean(mask == crack) for mask in masks], max(len(masks) // 3, 1)
    return bool(sum(areas[-third:]) > 2 * sum(areas[:third]))


def widen_cracks(
    image: np.ndarray, mask: np.ndarray, crack: int, random: np.random.Generator
) -> Batch:
    """A patch whose cracks are up to about three times as wide, from shifted copies of them.

    Cracks go on opening after the last labelled frame. A network that has seen only narrow ones
    takes wide ones for dark grains.
    """
    depth = ndimage.distance_transform_edt(mask == crack)
    image, mask, source = image.copy(), mask.copy(), np.argwhere(depth)
    colours, depths = image[depth > 0], depth[depth > 0]
    step = 1.3 * depth.max() * random.uniform(0.4, 1)
    angle = random.uniform(0, 2 * np.pi)
    for copy in range(1, random.integers(2, 5)):
        places = source + np.round(copy * step * np.array([np.sin(angle), np.cos(angle)]))
        inside = ((places >= 0) & (places < mask.shape)).all(axis=1)
        rows, columns = places[inside].astype(int).T
        # Where copies overlap, the pixel further from a wall wins, so that no wall is left inside.
        wins = depths[inside] > depth[rows, columns]
        won = rows[wins], columns[wins]
        image[won], depth[won], mask[won] = colours[inside][wins], depths[inside][wins], crack
    return image, mask


class WholeFrames:
    """The paper's way: every image once an epoch, in shuffled order and unchanged."""

    def __init__(
        self, images: list[np.ndarray], masks: list[np.ndarray], size: int, seed: int
    ) -> None:
        self.images, self.masks, self.size, self.seed = images, masks, size, seed
        rows, columns = np.minimum(np.max([m.shape for m in masks], axis=0), _LARGEST_FRAME)
        self.shape = rows + -rows % 4, columns + -columns % 4  # so that two poolings divide it

    def __call__(self, step: int) -> Batch:
        windows, count = [], len(self.images)
        for place in range(step * self.size, (step + 1) * self.size):
            order = np.random.default_rng([self.seed, place // count]).permutation(count)
            image, mask = self.images[order[place % count]], self.masks[order[place % count]]
            centre = np.random.default_rng([self.seed, place, 1]).integers(mask.shape)
            windows.append(_window(image, mask, centre, self.shape))
        images, masks = zip(*windows, strict=True)
        return np.stack(images), np.stack(masks)


class AugmentedPatches:
    """Patches round labelled pixels, turned, mirrored, relit and with added noise.

    Half are centred on each class in equal shares, so that rare classes are seen often.
    If the class `crack` grows through the masks, it is widened in some.
    """

    def __init__(
        self,
        images: list[np.ndarray],
        masks: list[np.ndarray],
        size: int,
        seed: int,
        crack: int | None = None,
    ) -> None:
        self.images, self.masks, self.size, self.seed = images, masks, size, seed
        # Where cracks are not opening, widening them only costs accuracy.
        self.crack = crack if crack is not None and cracks_grow(masks, crack) else None
        random = np.random.default_rng(seed)
        centres: dict[int, list[np.ndarray]] = {}
        counts = np.zeros(UNLABELLED)
        for index, mask in enumerate(masks):
            for label in np.setdiff1d(mask, [UNLABELLED]):
                places = np.flatnonzero(mask == label)
                counts[label] += len(places)
                chosen = random.choice(places, min(len(places), _CENTRES), replace=False)
                found = np.full(len(chosen), index), *np.unravel_index(chosen, mask.shape)
                centres.setdefault(label, []).append(np.column_stack(found))
        self.centres = [np.concatenate(found) for found in centres.values()]
        self.shares = (counts[list(centres)] / counts.sum() + 1 / len(centres)) / 2

    def __call__(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, step])
        images, masks = zip(*(self._patch(random) for _ in range(self.size)), strict=True)
        return np.stack(images), np.stack(masks)

    def _patch(self, random: np.random.Generator) -> Batch:
        index, *pixel = random.choice(self.centres[random.choice(len(self.centres), p=self.shares)])
        centre = pixel + random.integers(-PATCH // 3, PATCH // 3, 2)
        image, mask = _window(self.images[index], self.masks[index], centre, (PATCH, PATCH))
        if self.crack is not None and random.random() < _WIDENED:
            image, mask = widen_cracks(image, mask, self.crack, random)
        turns, mirror = int(random.integers(4)), random.choice([1, -1])
        image, mask = np.rot90(image, turns)[::mirror], np.rot90(mask, turns)[::mirror]
        # In standard deviations of the training images.
        gain, offset = np.exp(random.normal(0, 0.25)), random.normal(0, 0.3)
        tint = random.normal(0, 0.05, image.shape[2])
        noise = random.uniform(0, 0.04) * random.standard_normal(image.shape, np.float32)
        return (gain * image + offset + tint + noise).astype(np.float32), mask
