"""Keeps two runs from changing a host at once, and remembers what an interrupted one had found.

A run changes a host in several module calls. Each leaves a stamp. A run may go on while the last stamp is its own, or
is the one that its plan saw. So the slower of two runs is refused, and nobody has to wait for one that was killed.
"""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Any, Iterator, Mapping, Sequence

from .errors import Busy, GpuError
from .records import Record, host_lock

# Not on disk, so that a full disk cannot keep a run from going back.
STAMP = Record("stamp", version=1, folder="/run/slicewise")
# The layouts from before a change that has not been seen through, by participant.
INTERRUPTED = Record("interrupted", version=1)

# The `run` that this call is part of, and the stamp that its plan has `seen`. Empty for a module on its own.
_turn: dict[str, Any] = {}


def join(turn: Mapping[str, Any] | None) -> None:
    _turn.clear()
    _turn.update(turn or {})


def patience() -> int | None:
    """The seconds after which the run counts as gone, if it has made no further call."""
    return _turn.get("patience")


def is_in_rollout() -> bool:
    return bool(_turn)


def is_going_back() -> bool:
    return bool(_turn.get("going_back"))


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
            own = last if last.get("run") == _turn["run"] else {"run": _turn["run"], "is_writing": False}
            _write(STAMP, {**own, "serial": last.get("serial", 0) + 1})
        yield


@contextmanager
def writing_devices(name: str, layout: Any, holders: Sequence[str] | None) -> Iterator[None]:
    """Keep the host's layout on record until the change has been seen through. A kill leaves it there."""
    earlier = INTERRUPTED.read() or {}
    if name not in earlier:
        _write(INTERRUPTED, {**earlier, name: layout})
    _update_stamp(is_writing=True, **({} if _turn.get("going_back") else {f"{name}_holders": holders}))
    try:
        yield
    except GpuError as error:
        if not error.details.get("left"):
            _end_writing(earlier)
        raise
    _end_writing({key: value for key, value in earlier.items() if key != name})


def holders_before_change(name: str) -> list[str]:
    """On a run's way back, the holders that its change found."""
    return (_turn.get("going_back") and (STAMP.read() or {}).get(f"{name}_holders")) or []


def interrupted_layout(name: str) -> Any:
    """Within a turn, what is on record is that turn's to settle."""
    return None if _turn else (INTERRUPTED.read() or {}).get(name)


def settle() -> bool:
    """End a run's change. It has reported the layouts on record, unless it leaves the devices half-changed itself."""
    with host_lock():
        if not _turn.get("settles") or (STAMP.read() or {}).get("is_writing") or not INTERRUPTED.path.exists():
            return False
        INTERRUPTED.remove()
        return True


def _end_writing(to_keep: dict[str, Any]) -> None:
    _update_stamp(is_writing=False)
    if not _turn and to_keep != (INTERRUPTED.read() or {}):
        _write(INTERRUPTED, to_keep)


def _update_stamp(**news: Any) -> None:
    if _turn:
        _write(STAMP, {**(STAMP.read() or {}), **news})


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


def _write(record: Record, content: dict[str, Any]) -> None:
    with suppress(PermissionError):  # Without root, the driver's own refusal explains more.
        if content:
            record.write(content)
        else:
            record.remove()
