"""PNG, JPEG and TIFF images as arrays, the right way up and at their full depth."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from karstwave.errors import InputError

IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"
MOST_PIXELS = 80_000_000
UNLABELLED = 255  # in a mask of classes

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def name_parts(name: str) -> tuple[int | str, ...]:
    """A name's numbers and lower-case words: `Img_007b` gives ("img", 7, "b")."""
    parts = re.findall(r"\d+|[^\W\d_]+", name.casefold())
    return tuple(int(part) if part.isdecimal() else part for part in parts)


def visible(folder: Path) -> list[Path]:
    """What a folder holds, without hidden files, in order of number: 2 comes before 10."""
    return sorted(
        (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))),
        key=lambda path: ([(isinstance(p, str), p) for p in name_parts(path.stem)], path.name),
    )


def images_in(folder: Path) -> list[Path]:
    return [p for p in visible(folder) if p.suffix.lower() in IMAGE_SUFFIXES and not p.is_dir()]


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"{path} is {width} x {height}, over the limit of {MOST_PIXELS // 10**6} megapixels; "
            "cut it into parts"
        )


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """An image that is not yet decoded. Failing to decode it raises InputError."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of odd tags, and of sizes that we refuse
            path.open("rb") as file,  # given a name, Pillow misreads a raw TIFF that is turned
            Image.open(file, formats=["PNG", "JPEG", "TIFF", "BMP"]) as image,
        ):
            check_size(path, *image.size)
            if image.format == "TIFF" and (pages := getattr(image, "n_frames", 1)) > 1:
                raise InputError(f"{path} is a stack of {pages} pages; save it as one file a page")
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path} is over the limit of {MOST_PIXELS // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is not a PNG, JPEG or TIFF image that can be read") from None
    except (OSError, ValueError, SyntaxError, EOFError, av.FFmpegError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None


def read_image(path: Path) -> np.ndarray:
    """float32 (row, column, channel). Integer pixels are scaled so that white is 1."""
    with opened(path) as image:
        if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args):
            return from_pixels(_deep_colour(path, image))
        upright = ImageOps.exif_transpose(image)
        if upright.mode not in ("L", "F") and not upright.mode.startswith("I"):
            upright = upright.convert("RGB")
        pixels = np.asarray(upright)
    if not np.isfinite(pixels).all():
        raise InputError(f"{path} has pixels that are not numbers")
    return from_pixels(pixels)


def _deep_colour(path: Path, image: Image.Image) -> np.ndarray:
    """Colour at 16 bits, of which Pillow would keep only the top 8."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    decoder = av.VideoCodecContext.create("png" if image.format == "PNG" else "tiff", "r")
    frame, *_ = *decoder.decode(av.Packet(path.read_bytes())), *decoder.decode(None)
    planes = [Image.fromarray(p) for p in np.moveaxis(frame.to_ndarray(format="rgb48le"), 2, 0)]
    for plane in planes:
        plane.getexif()[ExifTags.Base.Orientation] = orientation
    return np.stack([np.asarray(ImageOps.exif_transpose(plane)) for plane in planes], axis=-1)


def from_pixels(pixels: np.ndarray) -> np.ndarray:
    """Decoded pixels as an image. Grey that was stored as colour gets one channel."""
    pixels = np.atleast_3d(pixels)
    if all(np.array_equal(pixels[..., 0], plane) for plane in np.moveaxis(pixels, 2, 0)[1:]):
        pixels = pixels[..., :1]
    white = 1 if pixels.dtype.kind == "f" else 255 if pixels.dtype == np.uint8 else 65535
    return pixels.astype(np.float32) / white


def to_grey(image: np.ndarray) -> np.ndarray:
    """(row, column) brightness."""
    return image[..., 0] if image.shape[2] == 1 else image @ _LUMA
