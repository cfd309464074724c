"""A command's answer, on standard output."""

import json
from typing import Annotated, Any

from cyclopts import Parameter

AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON value on standard output.")]


def answer(value: Any, words: str, as_json: bool) -> None:
    print(json.dumps(value, allow_nan=False) if as_json else words)
