"""Small images, masks and videos on disk, for the granite study's tests."""

import av
import numpy as np
from PIL import Image


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    picture.save(path, **options)
    return path


def save_video(path, frames, rate=1, codec="libx264", pixels="yuv420p", rotation=0):
    with av.open(path, "w") as video:
        height, width = frames[0].shape
        stream = video.add_stream(codec, rate, width=width, height=height, pix_fmt=pixels)
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        video.mux(stream.encode())
    return path


def cracked(seed, shape=(48, 56)):
    """A noisy grey image with a dark band across it, and the band's mask of 0 and 1."""
    random = np.random.default_rng(seed)
    y, x = np.indices(shape)
    centre = shape[1] * random.uniform(0.3, 0.7) + random.uniform(-0.3, 0.3) * (y - shape[0] / 2)
    mask = np.abs(x - centre) < 2.5
    image = np.where(mask, 50, 160) + random.normal(0, 12, shape)
    return image.clip(0, 255).astype(np.uint8), mask.astype(np.uint8)


def save_cracked(folder, count=8):
    for number in range(1, count + 1):
        image, mask = cracked(number)
        save(folder / "images" / f"core_{number}.png", image)
        save(folder / "masks" / f"label_{number:03}.png", mask)
    return folder
