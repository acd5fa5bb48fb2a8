"""A table of jobs in a file, as sacct or a spreadsheet saves it."""

from __future__ import annotations

import csv
import itertools
import json
import re
from functools import partial
from pathlib import Path
from typing import Collection, Iterator, TextIO

from ...module_utils._core.base.errors import Invalid

MOST_BYTES = 2**30
_LINES_BEFORE_HEADER = 50
_DELIMITERS = ",;\t|"
# sacct does not quote these, so a | in one looks like another column.
_FREE_TEXT = ("jobname", "submitline", "workdir", "comment", "constraints")


class Table:
    """The header is the line that names the most of the `expected` columns. Without one, `columns` is empty."""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        self.path = path
        if path.stat().st_size > MOST_BYTES:
            raise Invalid(f"It is larger than {MOST_BYTES // 2**30} GiB, which is the limit. Take fewer days.")
        with self._open() as file:
            lines = list(itertools.islice(iter(partial(file.readline, 2**16), ""), _LINES_BEFORE_HEADER))
        headers = [
            (number, delimiter, [_column(cell) for cell in line.split(delimiter)])
            for number, line in enumerate(lines, 1)
            for delimiter in _DELIMITERS
        ]
        best = max(headers, key=lambda header: len(set(expected).intersection(header[2])), default=(0, "", []))
        self.header_line, self.delimiter, self.columns = best
        if len(set(expected).intersection(self.columns)) < 2:
            self.columns = []

    def count_lines(self) -> int:
        with self._open() as file:
            return sum(part.count("\n") for part in iter(partial(file.read, 2**20), ""))

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row with the number of its line, but for blank ones, comments and repeats of the header."""
        columns, line = self.columns, self.header_line
        first = min(at for at, name in enumerate(columns) if name)
        is_raw = self.delimiter == "|" and "alloctres" in columns  # sacct quotes nothing.
        with self._open() as file:
            body = itertools.islice(file, self.header_line, None)
            quote = None if is_raw else '"'
            reader = csv.reader(body, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True)
            try:
                for cells in reader:
                    begins, line = line + 1, self.header_line + reader.line_num
                    cells = list(map(str.strip, cells))
                    if any(cells) and not cells[0].startswith("#"):
                        row = dict(zip(columns, cells if len(cells) == len(columns) else self._fitted(cells, begins)))
                        if row[columns[first]].lstrip("\ufeff").lower() != columns[first]:
                            yield begins, row
            except csv.Error as error:
                raise Invalid(f"Line {line + 1}: {error}. Is a quote left open?") from None

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        extra = len(cells) - len(self.columns)
        free = [at for at, name in enumerate(self.columns) if name in _FREE_TEXT]
        if extra > 0 and self.delimiter == "|" and len(free) == 1:
            return cells[: free[0]] + cells[free[0] + extra :]
        # Some programs drop the empty cells at the end of a row. sacct does not.
        if (extra < 0 and self.delimiter != "|") or (extra > 0 and not any(cells[-extra:])):
            return cells + [""] * -extra
        remedy = "Leave free text, such as JobName, out" if self.delimiter == "|" else "Quote cells that hold one"
        raise Invalid(
            f"Line {line} has {len(cells)} cells between its {self.delimiter!r}, and the header {len(self.columns)}. "
            f"{remedy}."
        )

    def _open(self) -> TextIO:
        with self.path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        return self.path.open(encoding=encoding, errors="backslashreplace")


def _column(cell: str) -> str:
    return "_".join(re.findall(r"\w+", cell.lower())).replace("utilisation", "utilization")
