"""Column names and their units, as people write them."""

import re
import unicodedata
from collections.abc import Sequence

_UNIT = (
    r"(?:[kcdmμu]?m|[kmgμu]?(?:pa|n|s|v|g)|ft|in|psi|ksi|hz|t|d|h|min|sec|hours?|days?|gal|deg"
    r"|degrees?|rad|gon|feet|ftus|usft|counts?|°c?|%|毫米|厘米|米|天|秒|度)"
)
_COMPOUND_UNIT = re.compile(rf"{_UNIT}(?:\^?-?\d)?(?:[/·* ]{_UNIT}(?:\^?-?\d)?)*", re.IGNORECASE)
_BRACKETED = re.compile(r"(.*?)[\s/]*[(\[【]([^()\[\]]*)[)\]】]")
_NO_UNIT = {"", "-", "--", "—", "/"}


def key_of(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a message, cut short."""
    return ", ".join(names[:most]) + (", ..." if names[most:] else "")


def unit_alone(text: str) -> str | None:
    """The unit that a cell of a units row gives ("" for none), or None if it is a name."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if (match := _BRACKETED.fullmatch(text)) and not match[1]:
        return "" if match[2] in _NO_UNIT or match[2].isdigit() else match[2].strip()
    if text in _NO_UNIT:
        return ""
    is_symbol = text in ("D", "G", "H", "M", "S", "T")  # a diameter, say, and not days
    return text if _COMPOUND_UNIT.fullmatch(text) and not is_symbol else None


def split_unit(header: str) -> tuple[str, str]:
    """A header's name and unit: "Width (m)", "宽度/m" and "width_m" all have the unit "m"."""
    text = unicodedata.normalize("NFKC", header).replace("−", "-")
    if (match := _BRACKETED.fullmatch(text)) and match[1]:
        return match[1], "" if match[2] in _NO_UNIT else match[2].strip()
    for mark in re.finditer(r"\s*(?:[/_,]| in )\s*|\s+", text):
        name, unit = text[: mark.start()], text[mark.end() :]
        # In "W/H", "sigma_t" and "Point D", the last letter is part of the name.
        is_letter = len(unit) == 1 and unit not in "ms%°米天秒度"
        if name and not is_letter and _COMPOUND_UNIT.fullmatch(unit):
            return name, unit
    return header, ""
