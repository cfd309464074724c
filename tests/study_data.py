"""Public tables that the studies' tests read from beside the repository, if they are there."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def public(name):
    if not (DATA / name).exists():
        pytest.skip("the public data is not here")
    return DATA / name


def written(folder, text, name="table.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name
