"""A video's frames at regular times, decoded one by one so that memory stays flat."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np

from karstwave.errors import InputError
from karstwave.readers.images import check_size, from_pixels

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".mxf"),
)
# FFmpeg goes by content, not by name, and playlists would have it open other files and URLs.
_SELF_CONTAINED = {
    "format_whitelist": "mov,avi,matroska,asf,flv,mpeg,mpegvideo,mpegts,mxf",
    "protocol_whitelist": "none",
}
_SLACK = 1e-3  # s; containers round their time stamps


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_SELF_CONTAINED) as box:
            if not (stream := box.streams.best("video")):
                raise InputError(f"{path} holds no video")
            yield stream
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged, or is not a video: {error.strerror}") from None


def read_header(path: Path) -> tuple[float, float]:
    """The duration in seconds, or 0 if none is stated; and a pixel's width over its height."""
    with _video_stream(path) as stream:
        check_size(path, stream.width, stream.height)
        whole_file = (stream.container.duration or 0) / av.time_base
        duration = stream.duration * stream.time_base if stream.duration else whole_file
        return float(duration), float(stream.sample_aspect_ratio or 1)


def sample_video(
    path: Path, interval: float
) -> Iterator[tuple[int, float, Callable[[], np.ndarray]]]:
    """The first frame in each `interval` of seconds.

    Yields:
        The interval's number from 0, the frame's time in seconds since the first frame, and a
        function that gives its image, as converting frames costs more than decoding them.
    """
    with _video_stream(path) as stream:
        period = 1 / float(stream.guessed_rate or 25)
        start, time, last = None, -period, -1
        for frame in stream.container.decode(stream):
            # An AVI file stamps frames in the order of decoding, which is not that of showing.
            stamp = frame.dts if stream.container.format.name == "avi" else frame.pts
            time = time + period if stamp is None else float(stamp * stream.time_base)
            start = time if start is None else start
            if (number := math.floor((time - start + min(_SLACK, interval / 2)) / interval)) > last:
                last = number
                yield number, round(time - start, 6), partial(_image, frame)


def _image(frame: av.VideoFrame) -> np.ndarray:
    deep = frame.format.components[0].bits > 8
    pixels = frame.to_ndarray(format="rgb48le" if deep else "rgb24")
    return from_pixels(np.rot90(pixels, round(frame.rotation / 90)))
