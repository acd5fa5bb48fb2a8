"""CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from typing import Any, Iterable, Mapping, Sequence

# Many spreadsheets also begin a cell after a semicolon, a tab or a line end, even inside quotes.
_BEFORE_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])""")


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """A header and one line per row, as RFC 4180 has them. A value that is missing or None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_cell(column) for column in columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return _BEFORE_FORMULA.sub("'", value) if isinstance(value, str) else value
