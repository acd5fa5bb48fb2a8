"""Times and numbers as a table spells them. Where one could be read in two ways, the rest of the table decides."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from functools import cached_property
from typing import Collection, Iterator

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import shown
from .table import Table

BLANK = frozenset(("", "-", "unknown", "none", "null", "nan", "na", "n/a", "#n/a"))
MEBIBYTES = {"": 1, "m": 1, "mb": 1, "mib": 1, "g": 1024, "gb": 1024, "gib": 1024}
PERCENT = {"": 1, "%": 1}
COUNT = {"": 1}

_EPOCH = datetime(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SECONDS = re.compile(r"[0-9]{10}(?:\.[0-9]+)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_TIME = re.compile(
    r"(?P<a>\d{1,4}|[a-z]{3,9})([-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})[t, ]+"
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)? ?"
    r"(?:z|utc|(?P<zone>[-+]\d\d:?\d\d))?"
)
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]{1,2})?")
_NUMBER = re.compile(r"\+?([0-9.,]*[0-9][.,]?(?:e[-+]?[0-9]{1,2})?)([a-z%]*)")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")


class Cells:
    def __init__(self, table: Table, times: Collection[str], numbers: Collection[str] = ()) -> None:
        self._table, self._times, self._numbers = table, times, numbers

    def time(self, text: str) -> float | None:
        """Seconds since 1970. A time without a zone counts as UTC."""
        if text.lower() in BLANK:
            return None
        try:
            if _ISO.fullmatch(text):
                return (datetime.fromisoformat(text) - _EPOCH).total_seconds()
            return float(text) if _SECONDS.fullmatch(text) else self._spelt_time(text)
        except ValueError:
            raise Invalid(f"{shown(text)} is not a date with a time. Write it as 2027-01-15T08:00:00.") from None

    def number(self, text: str, column: str, units: dict[str, int], most: float) -> float | None:
        if text.lower() in BLANK:
            return None
        try:
            value = float(text) if _PLAIN.fullmatch(text) else self._spelt_number(text, units, most)
        except (ValueError, KeyError):
            value = -1
        if not 0 <= value <= most or (units is COUNT and value % 1):
            kind = "a whole number" if units is COUNT else "a number"
            raise Invalid(f"{column} must be {kind} from 0 to {most:,}, not {shown(text)}.")
        return value

    def _spelt_time(self, text: str) -> float:
        match = _time_match(text)
        if match is None:
            raise ValueError(text)
        a, b, c = match["a"], match["b"], match["c"]
        if a.isdecimal() and len(a) == 4:
            year, month, day = a, b, c
        elif a.isalpha() or b.isalpha() or match[2] == "." or a == b:
            year, month, day = (c, a, b) if a.isalpha() else (c, b, a)
        elif self._day_first is None:
            raise Invalid(f"{shown(text)} may have the day or the month first. Write dates as 2027-01-15T08:00:00.")
        else:
            year, month, day = (c, b, a) if self._day_first else (c, a, b)
        hour = int(match["hour"]) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(match["hour"])
        moment = datetime(
            int(year) + (2000 if len(year) == 2 else 0),
            _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month),
            int(day),
            hour,
            int(match["minute"]),
            tzinfo=datetime.strptime(match["zone"], "%z").tzinfo if match["zone"] else timezone.utc,
        )
        return moment.timestamp() + float((match["second"] or "0").replace(",", "."))

    def _spelt_number(self, text: str, units: dict[str, int], most: float) -> float:
        match = _number_match(text)
        if match is None:
            raise ValueError(text)
        digits, grouped = match[1], _GROUPED.fullmatch(match[1])
        # A percentage has no thousands.
        mark = _decimal_mark(digits) or (grouped and (grouped[1] if most < 1000 else self._decimal_mark))
        if grouped and not mark:
            raise Invalid(f"In {shown(text)}, {grouped[1]!r} may mark thousands or decimals. Save it without groups.")
        whole, _mark, decimals = digits.partition(mark or ".")
        if re.search("[.,]", whole) and not _GROUPED.fullmatch(whole):
            raise ValueError(text)
        return float(f"{re.sub('[.,]', '', whole)}{_mark and '.'}{decimals}") * units[match[2]]

    @cached_property
    def _day_first(self) -> bool | None:
        for match in filter(None, map(_time_match, self._texts(self._times))):
            first, second = (int(part) if part.isdecimal() else 99 for part in (match["a"], match["b"]))
            if 12 < max(first, second) <= 31:
                return first > second
        return None

    @cached_property
    def _decimal_mark(self) -> str | None:
        marks = (_decimal_mark(match[1]) for match in map(_number_match, self._texts(self._numbers)) if match)
        # Where decimals follow a comma, spreadsheets put semicolons between cells.
        return next(filter(None, marks), "." if self._table.delimiter == "," else None)

    def _texts(self, columns: Collection[str]) -> Iterator[str]:
        return (row[column] for _line, row in self._table.rows() for column in columns if column in row)


def _time_match(text: str) -> re.Match[str] | None:
    return _TIME.fullmatch(" ".join(text.lower().split()))


def _number_match(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(re.sub(r"[\s'\u2019]", "", text.lower()))


def _decimal_mark(digits: str) -> str | None:
    """The mark before the decimals, if these digits alone tell it."""
    marks, grouped = re.findall("[.,]", digits), _GROUPED.fullmatch(digits)
    if grouped:
        return ".,".replace(grouped[1], "") if marks[1:] else None
    return marks[-1] if marks else None
