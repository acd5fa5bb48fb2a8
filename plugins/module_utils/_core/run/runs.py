"""The run that a module call is part of, and the stamp that keeps two runs from changing a host at once.

A run changes a host in several module calls. Each leaves a stamp. A run may go on while the last stamp is its own, or
is the one that its plan saw. So the slower of two runs is refused, and nobody has to wait for one that was killed.
"""

from __future__ import annotations

import os
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from ..base.errors import Busy
from ..base.records import Record, host_lock

# Not on disk, so that a full disk cannot keep a run from reverting.
STAMP = Record("stamp", version=1, folder="/run/slicewise")


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"


class Run(NamedTuple):
    id: str
    playbook: str = "module"
    user: str | None = None
    controller: str | None = None
    stamp_id: str | None = None  # Its name in the stamp. None for a module that is called outside a roll-out.
    seen: str | None = None  # The stamp that its plan saw.
    timeout: int | None = None  # The seconds without a further call after which it counts as killed.
    is_reverting: bool = False
    # In a rollback, by address: the parts that no boot unit had before the run that is being undone.
    unstored: Mapping[str, Sequence[str]] | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Run:
        """Read a module's options. A call that names no run is a run of its own."""
        given = options.get("run") or {}
        origin = given.get("origin", {})
        return cls(
            id=origin.get("run") or given.get("run") or new_id(),
            playbook=origin.get("playbook", "module"),
            user=origin.get("user"),
            controller=origin.get("controller"),
            stamp_id=given.get("run"),
            seen=given.get("seen"),
            timeout=given.get("timeout"),
            is_reverting=bool(given.get("going_back")),
            unstored=given.get("unstored"),
        )

    @property
    def is_rollout(self) -> bool:
        return self.stamp_id is not None

    @property
    def is_undoing(self) -> bool:
        """Whether it reverts or rolls back. Each GPU then goes by itself, so that one failure holds up no other."""
        return self.is_reverting or self.playbook == "rollback"

    def may_store(self, address: str, part: str) -> bool:
        """A rollback gives a GPU back to the site, so that no boot undoes what the site then makes of it."""
        return self.is_reverting or part not in (self.unstored or {}).get(address, ())

    def last_stamp(self) -> str:
        """The stamp for a plan. Waits for a change that is under way, and refuses if another run has overtaken us."""
        with host_lock(reading=True):
            return _text(self._own_or_seen())

    @contextmanager
    def changing_host(self, check_mode: bool = False) -> Iterator[None]:
        """The host's lock, for a call that may change it."""
        if check_mode:
            yield
            return
        with host_lock():
            if self.is_rollout:
                last = self._own_or_seen()
                own = last if last.get("run") == self.stamp_id else {"run": self.stamp_id}
                _write({**own, "serial": last.get("serial", 0) + 1})
            yield

    def note_holders(self, name: str, holders: Sequence[str] | None) -> None:
        """Keep the holders that a change has found, for its revert."""
        if self.is_rollout and not self.is_reverting:
            _write({**(STAMP.read() or {}), f"{name}_holders": holders})

    def holders_before_change(self, name: str) -> list[str]:
        """The holders that the change found, during its revert."""
        return ((STAMP.read() or {}).get(f"{name}_holders") or []) if self.is_reverting else []

    def record_write(self) -> suppress:
        """Ignore the errors of a write that must not stop the run: a full disk in a revert, or the lack of root."""
        return suppress(OSError if self.is_reverting else PermissionError)

    def _own_or_seen(self) -> dict[str, Any]:
        last = STAMP.read() or {}
        if last and self.seen is not None and last["run"] != self.stamp_id and _text(last) != self.seen:
            raise Busy(
                f"Another run ({last['run']}) has begun to change this host since this one planned it, so this one "
                "leaves the host to it. Run again when it has ended.",
                overtaken=True,
            )
        return last


def _text(stamp: Mapping[str, Any]) -> str:
    return f"{stamp['run']} #{stamp['serial']}" if stamp else ""


def _write(stamp: dict[str, Any]) -> None:
    with suppress(PermissionError):  # Without root, the driver's own refusal explains more.
        STAMP.write(stamp)
