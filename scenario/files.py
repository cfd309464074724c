"""Scenario files: reading them with helpful errors, and writing the commented default."""

import difflib
import json
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from karstwave.errors import ScenarioError
from karstwave.scenario.cavity import Cavity, Shape, Surface
from karstwave.scenario.physics import Force, Hammer, History
from karstwave.scenario.presets import PRESETS
from karstwave.scenario.recorded import Recorded, Trace
from karstwave.scenario.section import Section
from karstwave.scenario.settings import Scenario
from karstwave.scenario.soil import Fill, Layer
from karstwave.scenario.variation import Variation

_Model = TypeVar("_Model", bound=Section)
_LARGEST_FILE = 5_000_000  # bytes
_MOST_FAULTS = 10
_TABLES: dict[str, type[Section]] = {
    name: type(table) for name, table in Scenario() if isinstance(table, Section)
}
_SOURCES: dict[str, type[Section]] = {"hammer": Hammer, "force": Force, "history": History}
_KEYS: dict[str, type[Section]] = {
    **_TABLES,
    **_SOURCES,
    **dict.fromkeys(["cavity", "extra", "companions"], Cavity),
    "below": Layer,
    "fill": Fill,
    "recorded": Recorded,
    "shape": Shape,
    "surface": Surface,
    "trace": Trace,
    "vary": Variation,
}
_TOML_WORDS = {
    "tuple_type": "should be a list, in [square brackets] or as [[double-bracket]] tables",
    "model_type": "should be one table, headed in [single brackets]",
    "float_type": "should be a number, with no quotes or units",
    "string_type": 'should be text, in "quotes"',
    "string_pattern_mismatch": "is not in the expected form",
    "int_type": "should be a whole number, with no quotes",
}


def load_scenario(path: Path | str | None = None, preset: str | None = None) -> Scenario:
    """The scenario in a TOML file, or the default one, with a preset's keys on top."""
    if not path:
        return parse_scenario({}, preset=preset)
    tables = _anchored(read_toml(Path(path)), Path(path).absolute().parent)
    return parse_scenario(tables, str(path), preset)


def _anchored(value: Any, folder: Path, key: str = "") -> Any:
    """`value`, with the names of the files in it starting from `folder`."""
    if isinstance(value, dict):
        return {key: _anchored(each, folder, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_anchored(each, folder) for each in value]
    names_a_file = key in ("table", "stl") and isinstance(value, str) and value
    return str(folder / Path(value).expanduser()) if names_a_file else value


def parse_scenario(
    tables: dict[str, Any], origin: str = "the scenario", preset: str | None = None
) -> Scenario:
    """Validate `tables`, with a preset's keys on top. Raises ScenarioError."""
    if preset is not None and preset not in PRESETS:
        raise ScenarioError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    replaced = {
        name: own | keys
        for name, keys in (PRESETS[preset] if preset else {}).items()
        if isinstance(own := tables.get(name, {}), dict)
    }
    return validated(Scenario, tables | replaced, origin)


def validated(model: type[_Model], tables: dict[str, Any], origin: str) -> _Model:
    """Raises ScenarioError, naming each wrong key and what to do about it."""
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        keys: dict[str, type[Section]] = {"": model, **_KEYS}
        faults = [_explain(fault, keys) for fault in error.errors()[:_MOST_FAULTS]]
        raise ScenarioError("\n  ".join([f"{origin} is not valid:", *faults])) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ScenarioError(
                f"{path} is over {_LARGEST_FILE // 10**6} MB, too large for settings"
            )
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ScenarioError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ScenarioError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ScenarioError(f"{path} is not valid TOML: {error}") from None


def _explain(fault: ErrorDetails, keys: dict[str, type[Section]]) -> str:
    names = ["", *(part for part in fault["loc"] if isinstance(part, str))]
    path = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]
    )
    key = re.sub(r"^\.source\.\w+", ".source", path).lstrip(".")
    if fault["type"] == "extra_forbidden":
        return f"{key}: unknown key; {_suggest(names[-1], names[-2], keys[names[-2]])}"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "missing":
        return f"{key} is missing"
    wrong = _TOML_WORDS.get(fault["type"], fault["msg"].removeprefix("Input "))
    field = keys[names[-2]].model_fields.get(names[-1])
    choice = fault["type"] == "literal_error"  # its message lists the choices already
    meaning = f" ({field.description})" if field and field.description and not choice else ""
    given = json.dumps(fault["input"], default=str, ensure_ascii=False)
    return f"{key} = {given[:60]}: {wrong}{meaning}"


def _suggest(key: str, table: str, model: type[Section]) -> str:
    known = list(model.model_fields)
    for close in difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.7):
        return f"did you mean {close}?"
    for other, source in _SOURCES.items():
        if table in _SOURCES and key in source.model_fields:
            return f'it needs kind = "{other}"'
    homes = [f"[{name}]" for name, section in _TABLES.items() if key in section.model_fields]
    if homes and (table or model is Scenario):
        return f"it belongs under {' or '.join(homes)}"
    return f"the keys are {', '.join(known)}"


def default_scenario_text() -> str:
    """The default scenario as TOML, with each key's meaning and unit beside it."""

    def lines(table: Section) -> list[str]:
        return [
            f"{f'{key} = {json.dumps(value)}':<28} # {type(table).model_fields[key].description}"
            for key, value in table.model_dump(mode="json").items()
        ]

    text = ["# A karstwave scenario. Every key is optional, and these are the defaults."]
    for name, section in _TABLES.items():
        text += ["", f"# {section.__doc__}", f"[{name}]", *lines(section())]
    text += ["", "# For `karstwave solve`: one table for each cavity, or none for intact ground."]
    text += [f"# {line}" for line in ["[[cavity]]", *lines(Cavity())]]
    text += [
        "",
        "# Layers, other shapes, fills and sampled settings: see docs/scenario.md and examples/.",
    ]
    return "\n".join(text) + "\n"
