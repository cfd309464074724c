"""Writing files so that a crash leaves the old one or the new one, and never half of either."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

PARTIAL = ".partial"


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def matches(path: Path, expected: str) -> bool:
    """Whether a file exists, can be read, and has this checksum."""
    try:
        return checksum(path.read_bytes()) == expected
    except OSError:
        return False


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Delete a record in such a way that a crash leaves all of it or, under its name, none."""
    if path.exists():
        remove(path.with_name(path.name + PARTIAL))
        remove(path.rename(path.with_name(path.name + PARTIAL)))


def size_of(path: Path) -> int:
    """Bytes in a file, or in all the files of a folder."""
    return sum(one.stat().st_size for one in [path, *path.rglob("*")] if one.is_file())


def write_atomically(path: Path, content: bytes | Mapping[str, bytes]) -> None:
    """Write a file, or a folder of files given by their relative paths.

    A file is on the disk on return. A folder is left to the system to flush, as waiting would
    triple its cost; so give it checksums, which show whether a power cut has caught it.
    """
    partial = path.with_name(path.name + PARTIAL)
    files = {"": content} if isinstance(content, bytes) else content
    remove(partial)
    try:
        for name, data in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with (partial / name).open("wb") as file:
                file.write(data)
                if isinstance(content, bytes):
                    file.flush()
                    os.fsync(file.fileno())
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        remove(partial)
