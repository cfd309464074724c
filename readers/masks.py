"""A mask file's pixels as codes: whole numbers that stand for a value, a colour, or nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageColor, ImageOps
from scipy import ndimage

from karstwave.errors import InputError
from karstwave.readers.images import opened

TRANSPARENT, BLURRED = -1, -2
_COLOUR = 1 << 24  # a colour's code is this plus 0xRRGGBB; a grey's is its value
MOST_CLASSES = 32
_NEAR = 48  # of 255: how far compression or smoothing may have moved a pixel in any channel


class Codes(NamedTuple):
    pixels: np.ndarray  # int32 (row, column)
    indices: dict[int, int]  # in a file with a palette of colours, each colour's place in it


def is_colour(code: int) -> bool:
    return code >= _COLOUR


def parse_code(text: str) -> int:
    """The code of a value such as 3, or of a colour such as #ff0000 or red."""
    text = text.strip()
    if text.isdecimal() and int(text) < _COLOUR:
        return int(text)
    try:
        return int(_encode(np.array(ImageColor.getrgb(text)[:3])))
    except ValueError:
        raise InputError(f"{text!r} is not a mask value like 3, or a colour like #ff0000") from None


def show_code(code: int) -> str:
    return f"#{code - _COLOUR:06x}" if is_colour(code) else str(code)


def _encode(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb.astype(np.int32), -1, 0)
    grey = (red == green) & (green == blue)
    return np.where(grey, red, _COLOUR + (red << 16) + (green << 8) + blue)


def _decode(codes: np.ndarray) -> np.ndarray:
    codes = codes[..., None]
    return np.where(codes >= _COLOUR, (codes >> np.array([16, 8, 0])) & 255, codes)


def read_codes(path: Path, expected: Sequence[int] = ()) -> Codes:
    """A mask blurred by JPEG or by smoothing snaps to `expected`, or else to black and white."""
    with opened(path) as file:
        lossy, image = file.format in ("JPEG", "MPO"), ImageOps.exif_transpose(file)
        indices = {}
        if image.mode in ("L", "F") or image.mode.startswith("I"):
            values = np.asarray(image)
            if not np.all((values >= 0) & (values < _COLOUR) & (values == np.floor(values))):
                raise InputError(f"{path} is not a mask: its values are negative or not whole")
            pixels = values.astype(np.int32)
        else:
            rgba = np.asarray(image.convert("RGBA"))
            pixels = _encode(rgba[..., :3])
            if image.mode == "P":
                places, first = np.unique(np.asarray(image), return_index=True)
                colours = pixels.ravel()[first].tolist()
                if len(set(colours)) < len(colours):  # only the places tell the classes apart
                    pixels = np.asarray(image, np.int32)
                elif is_colour(max(colours)) or colours == [0]:
                    indices = dict(zip(colours, places.tolist(), strict=True))
            pixels = np.where(rgba[..., 3] < 128, TRANSPARENT, pixels)
    if lossy or len(np.unique(pixels)) > MOST_CLASSES + 2:
        return Codes(_snapped(path, pixels, np.array(expected or (0, 255))), {})
    return Codes(pixels, indices)


def _snapped(path: Path, pixels: np.ndarray, expected: np.ndarray) -> np.ndarray:
    codes, places = np.unique(pixels, return_inverse=True)
    distances = np.abs(_decode(codes)[:, None] - _decode(expected)).max(axis=-1)
    far = ((distances.min(axis=1) > _NEAR) & (codes != TRANSPARENT))[places]
    gaps = np.abs(_decode(expected)[:, None] - _decode(expected)).max(axis=-1)
    crowded = np.count_nonzero(gaps < _NEAR) > len(expected)
    faint = 0 < _decode(codes).max() <= _NEAR  # an index mask, which must not pass for an empty one
    if crowded or faint or ndimage.binary_erosion(far, np.ones((3, 3))).any():
        raise InputError(
            f"{path} is not a clean mask: JPEG or smoothing has given it {len(codes)} values. "
            "Save it as PNG or, if its classes differ plainly, give them: --classes a=#ff0000,b=0"
        )
    nearest = np.where(codes == TRANSPARENT, TRANSPARENT, expected[distances.argmin(axis=1)])
    # Between two classes, an edge pixel goes to the nearer. Among more, it could be a blend of any.
    return np.where(far & (len(expected) > 2), BLURRED, nearest[places])
