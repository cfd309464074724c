"""From the paths that a user gives to records."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from karstwave.errors import InputError
from karstwave.readers.records import seismic
from karstwave.readers.records.arranging import arrange
from karstwave.readers.records.layout import Layout
from karstwave.readers.records.record import Record
from karstwave.readers.records.tabular import read_tabular
from karstwave.readers.sheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES

MOST_FILES = 50_000


def _by_number(file: Path) -> str:
    """A key that puts s2 before s10, which a shell does not."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name.casefold())


def _files(path: Path, besides: set[Path]) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    tables = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)
    found = [
        file
        for file in sorted(path.iterdir(), key=_by_number)
        if file.is_file()
        and not file.name.startswith((".", "~$"))
        and file.resolve() not in besides
        and (file.suffix.lower() in tables or seismic.seismic_format(file))
    ]
    if not found:
        raise InputError(f"{path} holds no records")
    return found


def _belongs(header: Any, others: list[Any]) -> bool:
    """Whether a lone trace is one more channel of the same blow as the `others`."""

    def code(one: Any) -> tuple[str, str, str]:
        return one.station, one.location, one.channel

    repeated = header.station and code(header) in map(code, others)
    first = others[0]
    return not repeated and header.starttime < first.endtime and first.starttime < header.endtime


def gather(paths: Sequence[Path], besides: Sequence[Path | None] = ()) -> list[list[Path]]:
    """The files to read, in order. Those that each hold one channel of a blow are put together.

    A folder stands for the records in it, other than the files `besides`.
    """
    skipped = {path.resolve() for path in besides if path}
    files = [file for path in paths for file in _files(Path(path), skipped)]
    if len(files) > MOST_FILES:
        raise InputError(f"{len(files):,} files are more than the limit of {MOST_FILES:,}")
    groups: list[list[Path]] = []
    headers: list[Any] = []
    for file in files:
        header = None
        with suppress(InputError, OSError):  # it is reported when the file is read
            header = seismic.lone_trace(file, seismic.seismic_format(file))
        if header and headers and file.parent == groups[-1][0].parent and _belongs(header, headers):
            groups[-1].append(file)
            headers.append(header)
        else:
            groups.append([file])
            headers = [header] if header else []
    return [sorted(group, key=_by_number) for group in groups]


def read_records(
    files: Sequence[Path],
    layout: Layout | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Record]:
    """The records in one of `gather`'s groups: usually one. Raises InputError."""
    layout, first = layout or Layout(), Path(files[0])
    if files[1:]:
        found = [seismic.read_together(list(files), layout)]
    elif kind := seismic.seismic_format(first):
        found = seismic.read_seismic(first, kind, layout)
    else:
        found = read_tabular(first, layout, encoding, sheet)
    return [arrange(traces, layout) for traces in found]
