"""The figures that docs/benchmarks.md states, and whether a measurement has fallen behind one."""

import re
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).resolve().parents[2] / "docs" / "benchmarks.md"
NUMBER = re.compile(r"\d[\d,]*(?:\.(\d+))?")


class Figure(NamedTuple):
    value: float
    decimals: int
    target: str

    def is_exceeded_by(self, measured, noise):
        """Every figure is a cost, so only a higher one is worse."""
        return round(measured, self.decimals) > self.value * (1 + noise)


def rows(text):
    """Each row of each table, by the table's column names."""
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        names, _rule, *body = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
        yield from (dict(zip(names, cells)) for cells in body)


def stated(text, case, column):
    """The number in that column of the one row that begins with the case, give or take backticks."""
    found = [row for row in rows(text) if column in row and next(iter(row.values())).replace("`", "") == case]
    number = NUMBER.match(found[0][column]) if len(found) == 1 else None
    if not number:
        raise LookupError(f"{PAGE.name} needs exactly one row {case!r}, with a number in the column {column!r}.")
    return Figure(float(number[0].replace(",", "")), len(number[1] or ""), found[0].get("Target", ""))
