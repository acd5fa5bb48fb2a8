"""A host's last change in words."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any, Mapping, NamedTuple

from .._rollout.origin import undo_command


class ChangeView(NamedTuple):
    run: str
    headline: str
    detail: str
    undo: str


def change_entry(host: str, change: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The host's own entry, with its times spelt as the report's, and the command that undoes it."""
    if change is None:
        return None
    undo = undo_command(["INVENTORY"], host, change["run"])
    return {**change, **{key: _time(change[key]) for key in ("began", "ended")}, "undo": undo}


def change_view(change: Mapping[str, Any]) -> ChangeView:
    who = "@".join(filter(None, (change["user"], change["controller"])))
    when = (change["ended"] or change["began"])[:16].replace("T", " ")
    outcome = change["outcome"] if change["ended"] else "not finished"
    return ChangeView(
        run=change["run"],
        headline=f"Last change: {when} UTC, {change['playbook']}{f' by {who}' if who else ''}, {outcome}",
        detail=" ".join(f"{text.rstrip('.')}." for text in (change["summary"], change["reason"]) if text),
        undo=change["undo"],
    )


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="seconds")
