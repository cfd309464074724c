"""The .npz file that `solve` writes, as a record."""

import zipfile
from pathlib import Path

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.records.formats import opened
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import (
    MOST_CHANNELS,
    MOST_SAMPLES,
    Geometry,
    Traces,
    check_size,
    one_interval,
)
from karstwave.solver.solution import COMPONENTS

_ARRAYS = "time", "acceleration", "position"
_MOST_UNPACKED = 8 * MOST_SAMPLES + 1024  # bytes of one array, with its header


def _arrays(path: Path) -> tuple[list[np.ndarray], bool]:
    """`_ARRAYS`, and whether the file has more rings."""
    with opened(path, "NumPy arrays") as file, zipfile.ZipFile(file) as archive:
        sizes = {one.filename.removesuffix(".npy"): one.file_size for one in archive.infolist()}
        if missing := [key for key in _ARRAYS if key not in sizes]:
            raise InputError(f"{path.name} has no array '{missing[0]}', as `solve` writes")
        if max(sizes[key] for key in _ARRAYS) > _MOST_UNPACKED:
            raise InputError(f"{path.name} unpacks to over the limit of {MOST_SAMPLES:,} samples")
        arrays = [
            np.lib.format.read_array(archive.open(f"{key}.npy"), allow_pickle=False)
            for key in _ARRAYS
        ]
        return [
            array.astype(float, casting="same_kind") for array in arrays
        ], "other_rings" in sizes


def read_solved(path: Path, layout: Layout) -> list[Traces]:
    (time, acceleration, position), has_more = _arrays(path)
    count = position.size // 2
    is_solved = position.shape == (count, 2) and acceleration.shape == (count, 3, *time.shape)
    if not is_solved or time.ndim != 1 or not np.isfinite(position).all():
        raise InputError(
            f"{path.name} is not as `solve` writes it: acceleration (sensor, 3, time), time, and "
            "position (sensor, 2)"
        )
    notes = ["Only the first ring was read."] * has_more
    components: tuple[str, ...] = COMPONENTS
    if 3 * count > MOST_CHANNELS:
        notes.append(f"Only the vertical channels were read, as the limit is {MOST_CHANNELS}.")
        components = COMPONENTS[2:]
    check_size(path.name, count * len(components), len(time))
    steps = np.diff(time)
    if not (steps.min() > 0 and steps.max() < 1.01 * steps.min()):
        raise InputError(f"{path.name} has times that do not rise evenly")
    labels = [(f"s{number + 1}", one) for number in range(count) for one in components]
    samples = acceleration[:, -len(components) :].reshape(len(labels), -1)
    traces = Traces(
        path.name,
        path,
        tuple(f"{station} {direction}" for station, direction in labels),
        np.where(np.isfinite(samples), samples, np.nan),
        np.full(len(labels), time[0]),
        one_interval(path.name, [float(steps.mean())], layout.interval),
        ("m/s2",) * len(labels),
        tuple(notes),
        stations=tuple(station for station, _ in labels),
        directions=tuple(direction for _, direction in labels),
        geometry=Geometry((position @ [1, 1j]).repeat(len(components)), 0j),
        simulated=True,
    )
    return [traces]
