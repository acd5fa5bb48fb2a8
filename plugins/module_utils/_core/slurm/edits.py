"""Changing single statements in the site's files. Every other byte stays, and each file gets a backup."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from ..base import slurm_conf as conf

_MOVED = "# Taken over by slicewise.gpu: "


class Edit(NamedTuple):
    before: str
    after: str
    edits_site_lines: bool = False  # It changes lines that the site wrote.


def replaced(statements: Mapping[conf.Line, Mapping[str, str]]) -> dict[Path, Edit]:
    """Give each statement these keys. One that is left without any becomes a comment."""
    before = {path: conf.read(path) or "" for path in dict.fromkeys(line.path for line in statements)}
    rows = {path: text.split("\n") for path, text in before.items()}
    for line in sorted(statements, key=lambda line: -line.number):
        span = slice(line.number - 1, line.last_number)
        rows[line.path][span] = _rewritten(rows[line.path][span], statements[line])
    return {path: Edit(before[path], "\n".join(found), edits_site_lines=True) for path, found in rows.items()}


def write(edits: Mapping[Path, Edit]) -> None:
    for path, edit in edits.items():
        backup = backup_of(path)
        if edit.edits_site_lines and not backup.exists():
            conf.write(backup, edit.before, like=path)
        conf.write(path, edit.after)


def undo(edits: Mapping[Path, Edit]) -> None:
    for path, edit in reversed(list(edits.items())):
        if (conf.read(path) or "") != edit.before:
            conf.write(path, edit.before)


def backup_of(path: Path) -> Path:
    """One a day, so that it has the file from before a roll-out's first batch."""
    return path.with_name(f"{path.name}.before-slicewise-{time.strftime('%Y-%m-%d')}")


def as_diff(edits: Mapping[Path, Edit]) -> list[dict[str, str]]:
    return [
        {"before_header": str(path), "before": edit.before, "after_header": str(path), "after": edit.after}
        for path, edit in edits.items()
        if edit.before != edit.after
    ]


def _rewritten(rows: Sequence[str], keys: Mapping[str, str]) -> list[str]:
    if not keys:
        return [f"{_MOVED}{row}" if row.strip() else row for row in rows]
    comments = [conf.comment(row).rstrip() for row in rows]
    return [" ".join(filter(None, (conf.render(keys), *comments))) + ("\r" if rows[-1].endswith("\r") else "")]
