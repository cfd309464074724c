"""What one cell holds: a number, a date, text or nothing, however it was typed."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

Cell = str | float | int | bool | date | time | timedelta  # an empty cell is ""
Kind = Literal["empty", "number", "date", "text"]
DateOrder = Literal["dmy", "mdy", "ymd"]

_MISSING = {"", "-", "--", "---", "—", "——", "/", "\\", "?", "na", "n/a", "n.a.", "nan", "null"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "缺测", "未测"}
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_NUMBER = {  # by decimal mark; thousands may be set off by the other mark, a space or an apostrophe
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        + _EXPONENT
    )
    for mark, other in (".,", ",.")
}
_NEARLY_NUMBER = re.compile(r"\([\d.,]+\)|[\d.,]+ ?[-%]")  # never a header, and never guessed at
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:[a-z]+,? )?(?:(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})"
    rf"|\d\d?\w*[- /]{_MONTH}[- /,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?\w*,? \d{{4}})"
    r"(?:[t, ]+\d\d?:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?)?",
    re.IGNORECASE,
)
_CHINESE_DATE = re.compile(r"(\d+) ?年 ?(\d+) ?月 ?(\d+) ?[日号]? ?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SERIAL_DAYS = 15_000, 80_000  # the years 1941 to 2119


def _plain(text: str) -> str:
    """Text with ordinary digits, spaces and signs."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
        text = _CHINESE_DATE.sub(r"\1-\2-\3 ", text).strip()
    return text


def kind_of(cell: Cell) -> Kind:
    if isinstance(cell, str):
        text = _plain(cell)
        if text.lower() in _MISSING:
            return "empty"
        if any(pattern.fullmatch(text) for pattern in (*_NUMBER.values(), _NEARLY_NUMBER)):
            return "number"
        return "date" if _DATE.fullmatch(text) else "text"
    if isinstance(cell, date):
        return "date"
    return "number" if isinstance(cell, int | float) else "text"


def as_text(cell: Cell) -> str:
    """A cell as a label, so that 2, 2.0 and "2.0" are all "2"."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return re.sub(r"^(-?\d+)(?:\.0+|,0)$", r"\1", str(cell))


def as_number(cell: Cell, decimal_mark: str) -> float | None:
    """A cell's value: NaN if it is empty, and None if it is no number with this decimal mark."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else None
    text = _plain(cell)
    if not _NUMBER[decimal_mark].fullmatch(text):
        return math.nan if text.lower() in _MISSING else None
    thousands = "[, ']" if decimal_mark == "." else "[. ']"
    return float(re.sub(thousands, "", text).replace(",", "."))


def decimal_marks(cells: Iterable[Cell]) -> set[str]:
    """The decimal marks that these cells prove: "1,5" proves the comma, and "1,500" nothing."""
    proven = set()
    for cell in cells:
        if isinstance(cell, str):
            fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(_plain(cell))]
            if len(fitting) == 1:
                proven.add(fitting[0])
    return proven


def as_moment(cell: Cell, order: DateOrder) -> datetime | None:
    """A cell's date and time, or None if it is none in this order of day, month and year.

    A time with an offset becomes UTC. Numbers are spreadsheet serial days, or YYYYMMDD.
    """
    from dateutil import parser

    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    text = _plain(as_text(cell))
    number = as_number(text.replace(",", "."), ".")
    if number is not None and _SERIAL_DAYS[0] < number < _SERIAL_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    match = _DATE.fullmatch(text)
    if not match and not re.fullmatch(r"(19|20)\d{6}", text):
        return None
    if match and match[1]:
        # dateutil would quietly swap a day and a month that do not fit, so hand it ISO order.
        part = dict(zip("ymd" if len(match[1]) == 4 else order, match.group(1, 3, 4), strict=True))
        if len(part["y"]) not in (2, 4) or len(part["d"]) > 2 or not 1 <= int(part["m"]) <= 12:
            return None
        text = "{y}-{m}-{d}".format(**part) + text[match.end(4) :]
    try:
        moment = parser.parse(text, yearfirst=bool(match and match[1]))
    except (ValueError, OverflowError):
        return None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
