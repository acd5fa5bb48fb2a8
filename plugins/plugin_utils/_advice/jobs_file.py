"""The file of `gpu_advise_jobs`: saved sacct output, or a CSV."""

from __future__ import annotations

import re
import sys
from collections import Counter
from pathlib import Path
from typing import Callable, Collection, Iterable, Mapping

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import shown
from ...module_utils._core.slurm.sacct import FIELDS, MOST_JOBS, NEVER_STARTED, Run, Runs
from .cells import BLANK, COUNT, MEBIBYTES, PERCENT, Cells
from .jobs import History
from .runs import history_of
from .table import Table

SACCT_COMMAND = f"TZ=UTC sacct --allusers --duplicates --parsable2 --starttime=now-30days --format={','.join(FIELDS)}"

_TIMES = ("submit", "start", "end")
_REQUIRED = ("job", "user", *_TIMES, "gpus", "gpu_memory_mib", "gpu_utilization")
_OPTIONAL = ("type", "cpus", "memory_mib")
_NUMBERS = {
    "gpus": (COUNT, 100_000),
    "gpu_memory_mib": (MEBIBYTES, 2**22),
    "gpu_utilization": (PERCENT, 100),
    "cpus": (COUNT, 10_000_000),
    "memory_mib": (MEBIBYTES, 2**34),
}
_AS_NUMBER = re.compile(r"(\d{1,3}(?:[.,\s]\d{3})+|\d+)(?:[.,]00?)?")
_SACCT_REQUIRED = ("jobid", "user", *_TIMES, "alloctres")


def read_file(path: Path) -> History:
    try:
        table = Table(path, {*_REQUIRED, *map(str.lower, FIELDS)})
        if not table.columns:
            raise Invalid(
                f"It has no header. It must be a CSV with the columns {','.join(_REQUIRED)}, "
                f"or the output of: {SACCT_COMMAND}"
            )
        is_sacct = "gpus" not in table.columns and not {"jobid", "jobidraw"}.isdisjoint(table.columns)
        return _read_sacct(table) if is_sacct else _read_csv(table)
    except OSError as error:
        raise Invalid(f"Cannot read `gpu_advise_jobs`, {path}, on the controller: {error.strerror}.") from None
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None


def _read_sacct(table: Table) -> History:
    if "jobid" not in table.columns:
        table.columns[table.columns.index("jobidraw")] = "jobid"
    _require(table, _SACCT_REQUIRED, (), f"Save the output of: {SACCT_COMMAND}")
    runs = Runs(Cells(table, _TIMES).time)
    _each_row(table, lambda row, _line: runs.add(row) if row["jobid"].lower() != "jobidraw" else None)
    return history_of(table.path.name, list(runs), runs.left_out)


def _read_csv(table: Table) -> History:
    _require(table, _REQUIRED, _OPTIONAL, f"It needs {','.join(_REQUIRED)}. The last two may be empty.")
    if table.count_lines() > MOST_JOBS + table.header_line:
        raise Invalid(f"It has more than {MOST_JOBS:,} rows, which is the limit. Take fewer days.")
    cells = Cells(table, _TIMES, _NUMBERS)
    left_out: Counter[str] = Counter()
    runs: dict[tuple[str, float], Run] = {}
    fractions: list[tuple[int, str]] = []

    def add(row: Mapping[str, str], line: int) -> None:
        run = _run(row, cells)
        if isinstance(run, str):
            left_out[run] += 1
        elif (earlier := runs.setdefault((run.id or f"line {line}", run.start), run)) is not run:
            if earlier != run:
                raise Invalid(f"job {shown(run.id)} has another row with this start. Give each job one row and id.")
            left_out["were listed twice"] += 1
        elif not fractions and 0 < (run.gpu_utilization or 0) < 1 and "%" not in row["gpu_utilization"]:
            fractions.append((line, row["gpu_utilization"]))

    _each_row(table, add)
    if fractions and all((run.gpu_utilization or 0) <= 1 for run in runs.values()):
        raise Invalid(
            f"Line {fractions[0][0]}: gpu_utilization is {shown(fractions[0][1])}, and nowhere above 1, so it may be "
            "a fraction. Give percent, from 0 to 100, or put % after the values."
        )
    unread = [name for name in table.columns if name and name not in (*_REQUIRED, *_OPTIONAL)]
    notes = [f"These columns were not read: {', '.join(unread)}."] if unread else []
    return history_of(table.path.name, list(runs.values()), left_out, notes)


def _run(row: Mapping[str, str], cells: Cells) -> Run | str:
    """The run, or why the row does not count."""
    if not (row["submit"] or row["start"] or row["end"]):
        return "have no times"  # Such as a row of totals.
    submit, start, end = cells.time(row["submit"]), cells.time(row["start"]), cells.time(row["end"])
    gpus, gpu_memory, utilization, cpus, memory = (
        cells.number(row.get(name, ""), name, *rule) for name, rule in _NUMBERS.items()
    )
    if start is None:
        return NEVER_STARTED
    if submit is None or gpus is None:
        raise Invalid(f"{'submit' if submit is None else 'gpus'} is empty, and a job that started needs it.")
    if not submit <= start <= (end or start):
        raise Invalid(f"submit, start and end are not in that order: {', '.join(row[name] for name in _TIMES)}.")
    if not gpus:
        return "had no GPU"
    kind = "" if row.get("type", "").lower() in BLANK else sys.intern(row["type"])
    held = (int(gpus), kind, int(cpus) if cpus else None, memory or None, 1, "")
    return Run(_id(row["job"]), sys.intern(row["user"]), submit, start, end, *held, gpu_memory, utilization)


def _id(text: str) -> str:
    """A spreadsheet takes an id for a number, and may give it groups or decimals."""
    match = _AS_NUMBER.fullmatch(text)
    return re.sub(r"\D", "", match[1]) if match else text


def _require(table: Table, required: Collection[str], optional: Iterable[str], remedy: str) -> None:
    missing = [name for name in required if name not in table.columns]
    if missing:
        raise Invalid(f"Line {table.header_line}: the header has no {', '.join(missing)}. {remedy}")
    for name in (*required, *optional):
        if table.columns.count(name) > 1:
            raise Invalid(f"Line {table.header_line}: the header has {name} twice. Keep one.")


def _each_row(table: Table, add: Callable[[Mapping[str, str], int], None]) -> None:
    for line, row in table.rows():
        try:
            add(row, line)
        except Invalid as error:
            raise Invalid(f"Line {line}: {error}") from None
