"""Write the controller's files and restart slurmctld, or else give it its earlier files back."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Mapping

from ..base.errors import DriverError
from ..base.waiting import wait_until
from . import commands, edits
from .cluster import RESTART_PENDING

START_SECONDS = 300


def with_files(files: Mapping[Path, edits.Edit], was_running: bool, confirm: Callable[[], None]) -> None:
    RESTART_PENDING.write(RESTART_PENDING.read() or {"was_running": was_running})
    try:
        edits.write(files)
        _restart()
        confirm()
    except (DriverError, OSError) as error:
        raise DriverError(f"{error} {_restore(files, was_running)}") from None
    RESTART_PENDING.remove()


def _restart() -> None:
    def has_answered() -> bool:
        if not commands.is_active("slurmctld"):
            raise DriverError(f"slurmctld stopped right after it started: {commands.last_errors('slurmctld')}")
        return commands.attempt("scontrol", "show", "partitions").returncode == 0

    commands.control("restart", "slurmctld")
    if not wait_until(has_answered, START_SECONDS):
        raise DriverError(f"slurmctld does not answer {START_SECONDS} seconds after its restart.")


def _restore(files: Mapping[Path, edits.Edit], was_running: bool) -> str:
    try:
        edits.undo(files)
        if was_running:
            _restart()
    except (DriverError, OSError) as error:
        return f"Going back to the earlier files failed too, and the controller needs attention now: {error}"
    RESTART_PENDING.remove()
    return "The controller has its earlier files again."
