"""Labelled arrays to and from sealed Zarr groups, which plain `xarray.open_zarr` opens too."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.errors import UnstableSpecificationWarning, ZarrUserWarning

from karstwave.store.files import write_atomically
from karstwave.store.seal import check_seal, sealed

_CHUNK_BYTES = 4_000_000


def write_group(path: Path, dataset: xr.Dataset) -> None:
    encoding = {
        name: {
            "compressors": [ZstdCodec(level=1), Crc32cCodec()],
            "chunks": (
                max(1, min(len(array), _CHUNK_BYTES * len(array) // max(array.nbytes, 1))),
                *array.shape[1:],
            ),
            "write_empty_chunks": True,
        }
        for name, array in dataset.variables.items()
    }
    files: dict[str, Any] = {}
    with warnings.catch_warnings():
        # Consolidated metadata is not yet in the specification, but xarray warns without it.
        warnings.simplefilter("ignore", (ZarrUserWarning, UnstableSpecificationWarning))
        dataset.to_zarr(zarr.storage.MemoryStore(files), encoding=encoding, zarr_format=3)
    write_atomically(path, sealed({name: buffer.to_bytes() for name, buffer in files.items()}))


def read_arrays(path: Path, *names: str) -> tuple[list[np.ndarray], dict[str, Any]]:
    """Some arrays of a group, and its attributes. Raises DamagedRecordError."""
    attributes = check_seal(path)
    group = zarr.open_group(path, mode="r")
    return [np.asarray(group[name]) for name in names], attributes
