"""The frames to study, from a video or from images, behind one interface."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.images import IMAGE_SUFFIXES, images_in, name_parts, read_image, visible
from karstwave.readers.video import VIDEO_SUFFIXES, read_header, sample_video

MOST_FRAMES = 100_000
_MASK_WORD = re.compile(r"^(mask|label|annot|gt$)|(mask|label|truth)s?$|标签|掩膜")


class Crop(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def cut(self, pixels: np.ndarray, name: str) -> np.ndarray:
        rows, columns = pixels.shape[:2]
        if self.left + self.width > columns or self.top + self.height > rows:
            raise InputError(
                f"the crop (left {self.left}, top {self.top}, {self.width} x {self.height}) "
                f"reaches outside {name}, which is {columns} x {rows}"
            )
        return pixels[self.top : self.top + self.height, self.left : self.left + self.width]


class Frame(NamedTuple):
    name: str
    position: float  # along the footage's axis
    read: Callable[[], np.ndarray]


class Video:
    """Sampled frames are named by their interval, from 0: at 1 s, frame_00012 is at 12 s."""

    axis, is_series = "time_s", True

    def __init__(self, path: Path, interval: float | None = None) -> None:
        self.path, self.interval = path, interval or 1.0
        self.duration, self.pixel_aspect = read_header(path)
        self.count = max(int(np.ceil(self.duration / self.interval - 1e-6)), 1)  # by the header
        if self.count > MOST_FRAMES:
            raise InputError(
                f"{path} gives {self.count:,} frames at one every {self.interval:g} s, over the "
                f"limit of {MOST_FRAMES:,}; raise --interval"
            )

    @property
    def names(self) -> list[str]:
        """Every name that a frame may have."""
        return [self.name(n) for n in range(self.count if self.duration else MOST_FRAMES)]

    def __iter__(self) -> Iterator[Frame]:
        for number, time, read in sample_video(self.path, self.interval):
            yield Frame(self.name(number), time, read)

    @staticmethod
    def name(number: int) -> str:
        return f"frame_{number:05}"


class Images:
    """Files in order of number. They are a series if their names differ in numbers alone."""

    pixel_aspect = 1.0

    def __init__(self, path: Path, files: list[Path], interval: float | None = None) -> None:
        if len(files) > MOST_FRAMES:
            raise InputError(f"{path} has {len(files):,} images, over the limit of {MOST_FRAMES:,}")
        self.path, self.files, self.count = path, files, len(files)
        self.names = [file.stem for file in files]
        first: dict[str, Path] = {}
        for file in files:
            if (twin := first.setdefault(file.stem.casefold(), file)) != file:
                raise InputError(f"{twin} and {file.name} have the same name; keep one of them")
        parts = [name_parts(name) for name in self.names]
        patterns = {tuple(p if isinstance(p, str) else 0 for p in name) for name in parts}
        self.is_series = len(files) > 1 and (len(patterns) == 1 or interval is not None)
        varying = [c for c in zip(*parts, strict=False) if len(set(c)) > 1]
        numbered = len(patterns) == len(varying) == 1 and len(set(varying[0])) == len(files)
        numbers = np.array(varying[0] if numbered else range(len(files)), float)
        self.axis = "time_s" if interval else "image_number"
        self.positions = (numbers - numbers[0]) * interval if interval else numbers

    def __iter__(self) -> Iterator[Frame]:
        for file, position in zip(self.files, self.positions, strict=True):
            yield Frame(file.stem, float(position), partial(read_image, file))


Footage = Video | Images


@dataclass(frozen=True)
class Found:
    footage: Footage
    masks: list[Path]  # empty if there are none
    mask_folder: Path | None


def _named_as_masks(path: Path) -> bool:
    return any(_MASK_WORD.search(str(part)) for part in name_parts(path.name))


def _masks_in(folder: Path) -> list[Path]:
    """A folder's images or, with none, those of its subfolders: one for each class."""
    if not folder.is_dir():
        raise InputError(f"there is no folder of masks at {folder}")
    return images_in(folder) or [
        mask for inner in visible(folder) if inner.is_dir() for mask in images_in(inner)
    ]


def _mask_folder(parent: Path, source: Path) -> Path | None:
    named = [p for p in visible(parent) if p.is_dir() and _named_as_masks(p) and p != source]
    folders = [folder for folder in named if _masks_in(folder)]
    if len(folders) > 1:
        names = ", ".join(folder.name for folder in folders)
        raise InputError(f"{parent} has several folders of masks ({names}); choose with --labels")
    return folders[0] if folders else None


def _frames_in(folder: Path, mask_folder: Path | None) -> Path:
    """The folder itself if it holds images; else the one video or folder of images in it."""
    if images_in(folder):
        return folder
    choices = [
        path
        for path in visible(folder)
        if not (mask_folder and path.resolve() == mask_folder.resolve())
        and (images_in(path) if path.is_dir() else path.suffix.lower() in VIDEO_SUFFIXES)
    ]
    if len(choices) > 1:
        choices = [path for path in choices if not _named_as_masks(path)] or choices
    if not choices:
        raise InputError(f"{folder} holds no video and no PNG, JPEG or TIFF images")
    if len(choices) > 1:
        names = ", ".join(path.name for path in choices[:6])
        raise InputError(f"{folder} holds several videos or image folders ({names}); name one")
    return choices[0]


def find_footage(
    source: Path, labels: Path | None = None, interval: float | None = None, *, beside: bool = True
) -> Found:
    """The frames at `source`, and their masks.

    Without `labels`, masks are sought under a name like masks or labels: in a folder inside
    `source`, among the images themselves and then, if `beside`, in a folder next to `source`.
    """
    if not source.exists():
        raise InputError(f"there is no video, image or folder at {source}")
    if source.is_dir():
        labels = labels or _mask_folder(source, source)
        source = _frames_in(source, labels)
    files = images_in(source) if source.is_dir() else [source]
    masks = [file for file in files if _named_as_masks(file)]
    if 0 < len(masks) < len(files) and (not labels or labels.resolve() == source.resolve()):
        labels, files = source, [file for file in files if not _named_as_masks(file)]
    else:
        if beside and not labels:
            labels = _mask_folder(source.resolve().parent, source.resolve())
        if labels and labels.resolve() == source.resolve():
            raise InputError(f"the masks in {labels} need 'mask' or 'label' in their names")
        masks = _masks_in(labels) if labels else []
    if labels and not masks:
        raise InputError(f"{labels} holds no PNG, JPEG or TIFF masks")
    if source.is_dir() or source.suffix.lower() in IMAGE_SUFFIXES:
        return Found(Images(source, files, interval), masks, labels)
    return Found(Video(source, interval), masks, labels)
