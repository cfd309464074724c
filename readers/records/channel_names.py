"""What channels' names say: which sensor each belongs to, its direction, and its number."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

DIRECTIONS = {
    **dict.fromkeys(
        ["vertical", "vert", "z", "v", "up", "ud", "az", "vz", "垂直", "竖向"], "vertical"
    ),
    **dict.fromkeys(["radial", "r", "径向"], "radial"),
    **dict.fromkeys(["transverse", "tangential", "trans", "tran", "t", "切向"], "transverse"),
}
# These may be the site's axes or each sensor's own, so only a layout can say where they point.
_HORIZONTALS = {
    **dict.fromkeys(["x", "ax", "vx", "e", "ew", "east"], "x"),
    **dict.fromkeys(["y", "ay", "vy", "n", "ns", "north"], "y"),
    **dict.fromkeys(["l", "long", "longitudinal", "inline"], "in-line"),
    **dict.fromkeys(["h", "horizontal"], "horizontal"),
    "crossline": "cross-line",
}
_SEED_CODE = re.compile(r"[a-z][hlnp][zrtne]")
_INPUTS = {"", "c", "ch", "chan", "channel", "ai", "in", "input", "tr", "trace", "col", "column"}
_INPUTS |= {"通道", "道"}
_ANGLE_WORDS = {"az", "azimuth", "angle", "deg", "degrees", "度"}
_COMPASS = {"n", "e", "s", "w", "north", "east", "south", "west", "东", "南", "西", "北"}


def direction_of(word: str) -> str:
    """The direction that a word or a SEED channel code names, or ""."""
    word = word.casefold()
    word = word[-1] if _SEED_CODE.fullmatch(word) else word
    return DIRECTIONS.get(word) or _HORIZONTALS.get(word, "")


def _words(name: str) -> list[str]:
    return re.findall(r"\d+|[a-z]+|[^\W\da-z_]+", unicodedata.normalize("NFKC", name).casefold())


def split_directions(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each channel's sensor and direction: "s1_z" is ("s 1", "vertical"), and "s1" ("s1", "").

    A leading letter that all share, as in r1, r2 and r3, names the sensors and no direction.
    """
    parts = []
    leads = True
    for name in names:
        words = _words(name)
        at = max((index for index, word in enumerate(words) if direction_of(word)), default=None)
        if at is None:
            parts.append((name, ""))
        else:
            leads &= at == 0 and len(words[0]) == 1
            parts.append((" ".join(words[:at] + words[at + 1 :]), direction_of(words[at])))
    directions = [direction for _, direction in parts if direction]
    is_stem = leads and (len(set(directions)) == 1 or "vertical" not in directions)
    if is_stem or 2 * len(directions) <= len(names):
        return [(name, "") for name in names]
    return parts


def _pattern(name: str) -> str:
    return " ".join("#" if word.isdecimal() else word for word in _words(name))


def numbers_of(names: Sequence[str]) -> dict[str, int]:
    """The number of each name in the series, such as s1, s2 and s3, that most names are in."""
    distinct = list(dict.fromkeys(names))
    patterns = Counter(pattern for pattern in map(_pattern, distinct) if "#" in pattern)
    if not patterns or 2 * max(patterns.values()) < len(distinct):
        return {}
    pattern = max(patterns, key=patterns.__getitem__)
    digits = {
        name: [int(word[-18:]) for word in _words(name) if word.isdecimal()]
        for name in distinct
        if _pattern(name) == pattern
    }
    # In "pile7_s1", only one of the numbers counts the sensors.
    numbers = max(zip(*digits.values(), strict=True), key=lambda column: len(set(column)))
    return dict(zip(digits, numbers, strict=True)) if len(set(numbers)) > 1 else {}


def is_recorder_input(name: str) -> bool:
    """Whether a name such as "7" or "ch7" is that of a socket, which may have had no sensor."""
    return bool(_INPUTS.intersection([word for word in _words(name) if word.isalpha()] or [""]))


def are_compass_points(names: Sequence[str]) -> bool:
    return len(_COMPASS.intersection(word for name in names for word in _words(name))) >= 3


def are_angles(names: Sequence[str]) -> bool:
    """Whether names such as "30°" or "az30" give the sensors' own azimuths."""
    return all("°" in name or _ANGLE_WORDS.intersection(_words(name)) for name in names)


def skip_letters(names: Sequence[str]) -> bool:
    """Whether names differ only in a letter, as "geo A" and "geo C" do, and not in its order."""
    varying = [one for one in zip(*map(_words, names), strict=False) if len(set(one)) > 1]
    if len(varying) != 1 or not all(re.fullmatch("[a-z]", word) for word in varying[0]):
        return False
    return "".join(varying[0]) not in string.ascii_lowercase


def nth_of_each(directions: Sequence[str]) -> list[str]:
    """Names for the sensors of unnamed channels: the second vertical and radial are of "2"."""
    return [str(directions[: row + 1].count(one)) for row, one in enumerate(directions)]
