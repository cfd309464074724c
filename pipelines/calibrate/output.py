"""Where `calibrate` writes, replacing only what it wrote and nobody has edited since."""

import json
import os
from contextlib import suppress
from pathlib import Path

from karstwave.errors import InputError
from karstwave.store.files import checksum, write_atomically
from karstwave.store.folder import REPORT, RunFolder

SCENARIO = "site.toml"
VALUES = "calibration.json"

_LEDGER = ".calibrate.json"  # the checksums of what was written


def _written(out: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return list(json.loads((out / _LEDGER).read_bytes()))
    return []


def check_out(out: Path) -> None:
    """Raises InputError if writing to the folder `out` would lose anything."""
    nearest = next(each for each in (out, *out.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out {out}: {nearest} is no writable folder; choose another folder")
    if RunFolder(out).is_run():
        raise InputError(f"--out {out} is a campaign's run folder; choose another folder")
    for path in (out / name for name in (SCENARIO, VALUES, REPORT)):
        if path.exists() and not (path.is_file() and checksum(path.read_bytes()) in _written(out)):
            raise InputError(
                f"--out {out} holds a {path.name} that `calibrate` did not write, or that has "
                "been edited since; choose another folder, or move that file"
            )


def write_results(out: Path, scenario: str, values: str, report: str) -> None:
    check_out(out)
    files = {SCENARIO: scenario.encode(), VALUES: values.encode(), REPORT: report.encode()}
    # The ledger goes first and keeps the old files' checksums, in case of a crash halfway.
    old = [checksum((out / name).read_bytes()) for name in files if (out / name).exists()]
    write_atomically(out / _LEDGER, json.dumps([*old, *map(checksum, files.values())]).encode())
    for name, content in files.items():
        write_atomically(out / name, content)
