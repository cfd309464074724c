"""The water table and the rockhead in a borehole's log."""

import re
import unicodedata

import numpy as np

from karstwave.errors import InputError
from karstwave.readers.names import key_of
from karstwave.readers.tables import Column, Table
from karstwave.readers.units import METRES, size_of

Level = tuple[float | None, Column | None, tuple[str, ...]]  # its depth (m), column and notes

_NAMES = {
    "water table": r"(?:depth ?(?:to|of) ?)?(?:(?:ground ?)?water ?(?:table|level|depth|strike)"
    r"|ground ?water|gw[lt]|swl)(?: ?depth)?|depth ?to ?water|(?:地下|稳定)?水位(?:埋深|深度)?",
    "rockhead": r"(?:depth ?(?:to|of) ?)?(?:rock ?head|bedrock|top ?of ?(?:bed)?rock)(?: ?depth)?"
    r"|depth ?to ?rock|rock ?depth|基岩面?(?:埋深|深度)?",
}
_UNIT = r"(?:[cm]?m|ft|feet|met(?:re|er)s?|米)"
_VALUE = re.compile(
    rf"\s*(?:[(\[/] ?(?P<before>{_UNIT})(?: ?bg[ls])? ?[)\]]?)?[\s:=]*(?:at )?"
    rf"(?P<number>-?\d+(?:[.,]\d+)?) ?(?P<after>{_UNIT})?(?: ?bg[ls])?(?![a-z\d/:-]|[.,]\d| \d)"
)
_ABSENT = re.compile(r"\b(?:not? |none|dry|nil|n/?[ae]\b)|未见|无")
_ELEVATION = re.compile(r"elev|\bel\b|a\.?[os]\.?[dl]\b|\bm?od\b|\brl\b|msl|标高|高程")

_DESCRIPTION = ["description", "lithology", "soil description", "soil type", "material", "stratum"]
_DESCRIPTION += ["strata", "geology", "soil", "岩性", "岩土名称", "地层名称", "土层名称", "描述"]
_ROCK = re.compile(
    r"\b(?:(?:bed)?rock|(?:lime|dolo|sand|mud|silt|clay|marl)stone|dolomite|chalk|marble|gypsum"
    r"|shale|granite|basalt|gneiss|schist|slate|quartzite|conglomerate)\b|岩$"
)
_SOIL = re.compile(
    r"\b(?:clay|silt|sand|gravel|soil|fill|rockfill|peat|cobbles?|boulders?|fragments?|residual"
    r"|completely weathered|decomposed)\b|全风化|孤石"
)
_CAVITY = re.compile(r"cavity|void|cave\b|溶洞")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("−", "-")


def _in_column(column: Column, size: float) -> set[float]:
    unit = re.sub(r"[ ,]*bg[ls]$", "", _plain(column.unit))
    if not (own := size_of(unit, METRES) if unit else size):
        raise InputError(
            f"{column.source}: column '{column.name}' is in {column.unit}; give a depth, in m or ft"
        )
    if all(not text or _ABSENT.search(_plain(text)) for text in column.texts()):
        return set()
    values = own * column.numbers(allow_missing=True)
    return set(values[np.isfinite(values)].round(6).tolist())


def stated_level(table: Table, level: str, size: float) -> Level:
    """The "water table" or "rockhead" that a column, or a line above or below the rows, states.

    `size` is that of the depths' unit, in m, for a value that names none.
    """
    pattern = re.compile(rf"(?<![a-z])(?:{_NAMES[level]})")
    column = next((one for one in table.columns if pattern.fullmatch(key_of(one.name))), None)
    depths = _in_column(column, size) if column else set()
    notes = []
    for line in (*table.preamble, *table.asides):
        if not (name := pattern.search(text := _plain(line))):
            continue
        value = _VALUE.match(text, name.end())
        clause = re.split(r"[;|]|, ", text[name.end() :])[0]
        if value and not _ELEVATION.search(clause):
            own = size_of(value["after"] or value["before"] or "", METRES) or size
            depths.add(round(float(value["number"].replace(",", ".")) * own, 6))
        elif not _ABSENT.search(text):
            notes.append(f"{table.source}: '{line[:60]}' was not read as the {level}'s depth.")
    if len(depths) > 1 or min(depths, default=0) < 0:
        given = " and ".join(f"{depth:g} m" for depth in sorted(depths)[:4])
        raise InputError(
            f"{table.source} has the {level} at {given}; give one depth, positive below the ground"
        )
    return next(iter(depths), None), column, tuple(notes)


def _is_rock(description: str) -> bool:
    """By its main term: "limestone with clay seams" is rock, and "limestone gravel" is not."""
    main = re.split(r"\bwith\b|[(;夹]", _plain(description))[0]
    parts = [part.strip() for part in re.split(r"[,:。]", main)]
    return any(map(_ROCK.search, parts)) and not _SOIL.search(main)


def described_rockhead(table: Table, order: np.ndarray, tops: np.ndarray) -> Level:
    """The top of the rock that the log ends in. `tops` (m) are those of the rows in `order`."""
    if not (column := table.find(*_DESCRIPTION)):
        return None, None, ()
    texts = column.texts()
    rockhead = None
    notes: tuple[str, ...] = ()
    for row, top in zip(order, tops.tolist(), strict=True):
        if not texts[row] or _CAVITY.search(_plain(texts[row])):
            continue
        if rockhead is None and _is_rock(texts[row]):
            rockhead = top
            notes += (f"{table.source}: '{texts[row][:40]}' was taken as rock, from {top:g} m.",)
        elif rockhead is not None and not _is_rock(texts[row]):
            rockhead = None
            notes = (*notes[:-1], f"{table.source}: rock with soil under it is not the rockhead.")
    return rockhead, column, tuple(dict.fromkeys(notes))
