"""The generated specimen as a video and masks, so that it is read just as a user's would be."""

from pathlib import Path

import av

from karstwave.models.granite.specimen import SIZE, Specimen
from karstwave.pipelines.granite.frames import counting
from karstwave.readers.footage import Video
from karstwave.readers.labels import PAPER_CLASSES
from karstwave.reports.granite.overlays import class_colours, save_mask

VIDEO = "synthetic.mp4"


def write_specimen(specimen: Specimen, folder: Path) -> None:
    """Write synthetic.mp4, at a frame a second, and a mask of each frame in masks/."""
    (folder / "masks").mkdir(parents=True)
    colours, progress = class_colours(PAPER_CLASSES), counting("generate")
    with av.open(folder / VIDEO, "w") as video:
        # One thread gives the same bytes every time, and so lets training resume.
        options = {"crf": "16", "preset": "veryfast", "threads": "1"}
        stream = video.add_stream("libx264", 1, options, width=SIZE, height=SIZE)
        progress(0, specimen.frames)
        for number in range(specimen.frames):
            image, mask = specimen.frame(number)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
            save_mask(mask, colours, folder / "masks" / f"{Video.name(number)}.png")
            progress(number + 1, specimen.frames)
        video.mux(stream.encode())
