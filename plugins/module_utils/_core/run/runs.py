"""Says which run a call is part of, and keeps two runs from changing a host at once.

A run changes a host in several module calls. Each leaves a stamp. A run may go on while the last stamp is its own, or
is the one that its plan saw. So the slower of two runs is refused, and nobody has to wait for one that was killed.
"""

from __future__ import annotations

import os
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator, Mapping, Sequence

from ..base.errors import Busy
from ..base.records import Record, host_lock

# Not on disk, so that a full disk cannot keep a run from going back.
STAMP = Record("stamp", version=1, folder="/run/slicewise")

# The `run` that this call is part of, and the stamp that its plan has `seen`. Empty for a module on its own.
_turn: dict[str, Any] = {}
# For the history: the id of the `run`, its `playbook`, its `user` and its `controller`.
_origin: dict[str, Any] = {"run": "", "playbook": "module", "user": None, "controller": None}
# In a rollback, by address: the parts that no boot unit had before the run that is being undone.
_unstored: dict[str, Sequence[str]] = {}


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"


def join(turn: Mapping[str, Any] | None) -> None:
    _turn.clear()
    _turn.update(turn or {})
    _unstored.clear()
    _unstored.update(_turn.pop("unstored", None) or {})
    _origin.update(run=_turn.get("run") or new_id(), playbook="module", user=None, controller=None)
    _origin.update(_turn.pop("origin", {}))


def origin() -> Mapping[str, Any]:
    return _origin


def patience() -> int | None:
    """The seconds after which the run counts as gone, if it has made no further call."""
    return _turn.get("patience")


def is_in_rollout() -> bool:
    return bool(_turn)


def is_going_back() -> bool:
    return bool(_turn.get("going_back"))


def is_undoing() -> bool:
    """Whether each GPU goes by itself, so that one that cannot go back does not strand the others."""
    return is_going_back() or _origin.get("playbook") == "rollback"


def may_store(address: str, part: str) -> bool:
    """A rollback gives a GPU back to the site, so that no boot undoes what the site then makes of it."""
    return is_going_back() or part not in _unstored.get(address, ())


def last_stamp() -> str:
    """For a plan. It waits for a change that is under way, and refuses if another run has overtaken this one."""
    with host_lock(reading=True):
        return _text(_own_or_seen())


@contextmanager
def changing_host(check_mode: bool = False) -> Iterator[None]:
    """The host's lock, for a call that may change it."""
    if check_mode:
        yield
        return
    with host_lock():
        if _turn:
            last = _own_or_seen()
            own = last if last.get("run") == _turn["run"] else {"run": _turn["run"]}
            _write({**own, "serial": last.get("serial", 0) + 1})
        yield


def note_holders(name: str, holders: Sequence[str] | None) -> None:
    """Keep the holders that a change has found, for its way back."""
    if _turn and not is_going_back():
        _write({**(STAMP.read() or {}), f"{name}_holders": holders})


def holders_before_change(name: str) -> list[str]:
    """On a run's way back, the holders that its change found."""
    return (_turn.get("going_back") and (STAMP.read() or {}).get(f"{name}_holders")) or []


def _own_or_seen() -> dict[str, Any]:
    last = STAMP.read() or {}
    if last and _turn.get("seen") is not None and last["run"] != _turn["run"] and _text(last) != _turn["seen"]:
        raise Busy(
            f"Another run ({last['run']}) has begun to change this host since this one planned it, so this one leaves "
            "the host to it. Run again when it has ended.",
            overtaken=True,
        )
    return last


def _text(stamp: Mapping[str, Any]) -> str:
    return f"{stamp['run']} #{stamp['serial']}" if stamp else ""


def _write(stamp: dict[str, Any]) -> None:
    with suppress(PermissionError):  # Without root, the driver's own refusal explains more.
        STAMP.write(stamp)
