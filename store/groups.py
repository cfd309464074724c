"""Labelled arrays to and from sealed Zarr groups, which plain `xarray.open_zarr` opens too.

Groups are encoded here, by the Zarr 3 specification, because `Dataset.to_zarr` takes 4 ms an
array. A campaign's only writer would spend most of its time there.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numcodecs import CRC32C, VLenUTF8, Zstd

from karstwave.store.files import write_atomically
from karstwave.store.seal import check_seal, sealed

_CHUNK_BYTES = 4_000_000
_NUMBERS = {"name": "bytes", "configuration": {"endian": "little"}}
_TEXT = {"name": "vlen-utf8", "configuration": {}}
_PACKING = [{"name": "zstd", "configuration": {"level": 1, "checksum": False}}, {"name": "crc32c"}]
_FILL = {"f": "NaN", "i": 0, "u": 0, "b": False, "O": ""}  # by kind of data type


def _chunk(values: np.ndarray, shape: tuple[int, ...]) -> bytes:
    if values.shape != shape:  # the last chunk is stored at full size too
        values = np.resize(values, shape)
    if values.dtype == object:
        plain = VLenUTF8().encode(values.ravel().copy())
    else:
        plain = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return bytes(CRC32C(location="end").encode(Zstd(level=1).encode(plain)))


def _encode(variable: xr.Variable) -> tuple[dict[str, Any], dict[str, bytes]]:
    """An array's metadata, and its chunks by key. Only the first axis is cut."""
    values = variable.values.astype(object) if variable.dtype.kind == "U" else variable.values
    text, shape = values.dtype == object, tuple(max(length, 1) for length in values.shape)
    if not shape:
        chunks = {"c": _chunk(values, shape)}
    else:
        rows = max(1, min(shape[0], _CHUNK_BYTES * shape[0] // max(values.nbytes, 1)))
        shape, rest = (rows, *shape[1:]), "/0" * (values.ndim - 1)
        chunks = {
            f"c/{start // rows}{rest}": _chunk(values[start : start + rows], shape)
            for start in range(0, len(values) if values.size else 0, rows)
        }
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": values.shape,
        "dimension_names": variable.dims,
        "data_type": "string" if text else values.dtype.name,
        "fill_value": _FILL[values.dtype.kind],
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "codecs": [_TEXT if text else _NUMBERS, *_PACKING],
        "attributes": variable.attrs,
    }
    return metadata, chunks


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, default=lambda array: array.tolist()).encode()


def write_group(path: Path, dataset: xr.Dataset) -> None:
    """Store real numbers, booleans and text, with their dimensions, coordinates and attributes."""
    files, arrays = {}, {}
    variables, attributes = xr.conventions.encode_dataset_coordinates(dataset)
    for name, variable in variables.items():
        arrays[name], chunks = _encode(variable)
        files[f"{name}/zarr.json"] = _json(arrays[name])
        files |= {f"{name}/{key}": chunk for key, chunk in chunks.items()}
    root = {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": attributes,
        # Not yet in the specification, but xarray warns without it.
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": arrays},
    }
    write_atomically(path, sealed(files | {"zarr.json": _json(root)}))


def read_arrays(path: Path, *names: str) -> tuple[list[np.ndarray], dict[str, Any]]:
    """Some arrays of a group, and its attributes. Raises DamagedRecordError."""
    attributes = check_seal(path)
    group = zarr.open_group(path, mode="r")
    return [np.asarray(group[name]) for name in names], attributes
