"""Masks as pictures: on their own, over their images, and as an animation."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageColor, ImageDraw

from karstwave.readers.images import UNLABELLED
from karstwave.readers.labels import BACKGROUND

_CRACK_COLOUR, _BACKGROUND_COLOUR = "#e8212b", "#000000"
_COLOURS = "#7b3fb0", "#2f9ad6", "#e9b320", "#1fa37a", "#f08ac0", "#8c5a2b", "#b5cf3c"
_TINT = 0.5
_THUMBNAIL = 360  # pixels, on the longer side
_FRAME_MS = 160


def class_colours(classes: Sequence[str], crack: str | None = "crack") -> np.ndarray:
    """uint8 (class, 3). Cracks are red, and the background is black."""
    fixed = {BACKGROUND: _BACKGROUND_COLOUR, (crack or "").casefold(): _CRACK_COLOUR}
    spare = [ImageColor.getrgb(colour) for colour in _COLOURS]
    for name in "tab20b", "tab20c":
        spare += colormaps[name](range(20), bytes=True)[:, :3].tolist()
    colours = [
        ImageColor.getrgb(fixed[name]) if name in fixed else spare.pop(0)
        for name in map(str.casefold, classes)
    ]
    return np.array(colours, np.uint8)


def save_mask(mask: np.ndarray, colours: np.ndarray, path: Path) -> None:
    """A PNG whose values are the classes, and whose palette makes them visible."""
    picture = Image.fromarray(mask)
    picture.putpalette(colours.tobytes())
    picture.save(path, compress_level=3, bits=8)


def for_display(image: np.ndarray) -> np.ndarray:
    """uint8 (row, column, 3), stretched so that 12 bits stored in 16 are not black."""
    stride = max(max(image.shape) // 128, 1)
    dark, bright = np.percentile(image[::stride, ::stride], [0.2, 99.8]).tolist()
    shown = ((image - dark) * (255 / max(bright - dark, 1e-9))).clip(0, 255).astype(np.uint8)
    return shown if shown.shape[2] == 3 else np.repeat(shown, 3, axis=2)


def overlay(shown: np.ndarray, mask: np.ndarray, colours: np.ndarray) -> Image.Image:
    """A displayed image in grey, tinted by class. Background and unlabelled pixels stay clear."""
    palette = np.zeros((UNLABELLED + 1, 4), np.uint8)
    palette[: len(colours)] = np.column_stack([colours, 255 * _TINT * colours.any(axis=1)])
    tint = Image.fromarray(mask)
    tint.putpalette(palette.tobytes(), "RGBA")
    grey = Image.fromarray(shown).convert("L").convert("RGBA")
    return Image.alpha_composite(grey, tint.convert("RGBA")).convert("RGB")


def animation_frame(shown: np.ndarray, tinted: Image.Image, caption: str) -> Image.Image:
    """An image beside its overlay."""
    factor = _THUMBNAIL / max(tinted.size)
    width, height = (max(round(side * factor), 1) for side in tinted.size)
    frame = Image.new("RGB", (2 * width + 6, height), "white")
    frame.paste(Image.fromarray(shown).resize((width, height)), (0, 0))
    frame.paste(tinted.resize((width, height)), (width + 6, 0))
    ImageDraw.Draw(frame).text((8, 5), caption, font_size=17, stroke_width=2, stroke_fill="black")
    return frame


def animation(frames: Sequence[Image.Image], series: bool) -> bytes:
    """An animated WebP. Unrelated images are shown for longer each."""
    size = max(frame.width for frame in frames), max(frame.height for frame in frames)
    first, *rest = (frame.crop((0, 0, *size)) for frame in frames)
    file, duration = io.BytesIO(), _FRAME_MS if series else 10 * _FRAME_MS
    first.save(file, "webp", save_all=True, append_images=rest, duration=duration, method=0, kmax=1)
    return file.getvalue()
