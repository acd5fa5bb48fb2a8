"""The host's recent changes: when, by which run, each GPU before and after, and the outcome.

A change is opened before its first write and reads as interrupted until its run closes it, so a kill loses nothing.
"""

from __future__ import annotations

import time
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import Any, Callable, Collection, Dict, Iterator, Mapping

from ..base.errors import GpuError
from ..base.records import Record
from . import interrupted, runs
from .parts import AMD, GpuState, Parts, change_in_words, layouts

RECORD = Record("history", version=1)
PASS = "rebalance"
# Counted apart, so that a pass every minute does not push out the last apply.
MOST_CHANGES, MOST_PASSES = 50, 20
MOST_REASON_LETTERS = 1000
CHANGED, FAILED, INTERRUPTED = "changed", "failed", "interrupted"

Change = Dict[str, Any]
States = Mapping[str, GpuState]


def changes() -> list[Change]:
    """Oldest first."""
    return (RECORD.read() or {}).get("changes", [])


def last_change() -> Change | None:
    return next(({key: one[key] for key in one if key != "gpus"} for one in reversed(changes())), None)


def recent_failures() -> dict[str, Any] | None:
    """Describe the newest changes, as far back as none of them came through."""
    failed = _since_last_success()
    if not failed:
        return None
    seconds = max(0, int(time.time()) - (failed[0]["ended"] or failed[0]["began"]))
    newest = {"run": failed[0]["run"], "reason": failed[0]["reason"], "gpus": list(failed[0]["gpus"])}
    return {"count": len(failed), "seconds_since": seconds, **newest}


def unclosed() -> Change | None:
    """The change of another run that has not been seen through."""
    return next((one for one in changes()[-1:] if one["ended"] is None and one["run"] != runs.origin()["run"]), None)


def is_interrupted() -> bool:
    return bool(unclosed() or interrupted.before_upgrade())


def shows_management() -> bool:
    """Whether the collection has changed this host, and has not been taken off it since."""
    playbooks = [one["playbook"] for one in changes() if any(map(changed_parts, one["gpus"].values()))]
    return bool(playbooks) and not playbooks[-1].endswith("teardown")


def interrupted_layout(name: str) -> list[dict[str, Any]] | None:
    """A participant's entries from before a change that was cut short. Within a turn, that is the turn's to close."""
    return layouts(_before_interruption()).get(name) if is_interrupted() and not runs.is_in_rollout() else None


def changed_parts(gpu: Mapping[str, Any]) -> Parts:
    """The former value of each part of a change's GPU that is not known to be the same afterwards."""
    return {key: value for key, value in gpu["before"].items() if gpu["after"].get(key) != value}


@contextmanager
def recording(before: States, read_back: Callable[[], States]) -> Iterator[None]:
    """Around writes to these parts of these GPUs. A module on its own is a whole change."""
    note_before(before)
    outcome, reason = INTERRUPTED, None
    try:
        yield
        outcome = CHANGED
    except (GpuError, OSError) as error:
        outcome, reason = FAILED, str(error)
        raise
    finally:
        with suppress(GpuError, OSError):  # What is not read back stays unknown.
            note_after(read_back())
            if not runs.is_in_rollout():
                close(outcome, reason, {}, {})


def note_before(states: States) -> None:
    """A part keeps the value that it had before the run's first write to it."""
    from .boot_records import stored_parts  # Not for a converged host.

    earlier, (past, own), stored = _before_interruption(states), _with_own(states), stored_parts()
    for address, state in states.items():
        gpu = _gpu(own, address, state)
        for key, value in state["parts"].items():
            # A teardown removes the boot unit before its first write.
            if key not in gpu["before"] and (address, key) not in stored and not own["playbook"].endswith("teardown"):
                gpu["unstored"].append(key)
            gpu["before"].setdefault(key, earlier.get(address, {}).get(key, value))
            gpu["after"].pop(key, None)
    own.update(ended=None, outcome=INTERRUPTED)
    # A full disk must not keep a run from going back. Without root, the driver's own refusal explains more.
    with suppress(OSError if runs.is_going_back() else PermissionError):
        _write(past)


def note_after(states: States) -> None:
    past = changes()
    if past and _is_own(past[-1]):
        _read_back(past[-1], states)
        with suppress(OSError):
            _write(past)


def addresses_to_close() -> set[str]:
    own = (one for one in changes()[-1:] if _is_own(one))
    return {*_before_interruption(), *(address for one in own for address in one["gpus"])}


def close(outcome: str, reason: str | None, states: States, finished: Mapping[str, Collection[str]]) -> Change:
    """End the run's change. It takes over from an interrupted one the parts that it has `finished`, by address."""
    earlier, (past, own) = _before_interruption(states), _with_own(states)
    for address in earlier.keys() & finished.keys() & states.keys():
        for key in earlier[address].keys() & set(finished[address]):
            _gpu(own, address, states[address])["before"].setdefault(key, earlier[address][key])
    _read_back(own, states)
    own.update(ended=int(time.time()), outcome=outcome, reason=reason and reason[:MOST_REASON_LETTERS])
    with suppress(OSError):
        _write(past)
    return own


def in_words(gpus: Mapping[str, Mapping[str, Any]]) -> str:
    """GPUs with the same change are named together."""
    indexes: dict[tuple[str, str], list[str]] = {}
    for gpu in gpus.values():
        if words := change_in_words(gpu["before"], gpu["after"]):
            indexes.setdefault(("AMD GPU" if AMD in gpu["before"] else "GPU", words), []).append(str(gpu["index"]))
    return "; ".join(f"{noun} {', '.join(numbers)}: {words}" for (noun, words), numbers in indexes.items())


def _since_last_success() -> list[Change]:
    """Newest first."""
    return list(takewhile(lambda change: change["outcome"] != CHANGED, reversed(changes())))


def _before_interruption(now: States | None = None) -> dict[str, Parts]:
    """By address, since the last change that came through. Less what somebody has changed afterwards, by `now`."""
    unfinished = _since_last_success()
    killed = (one for one in unfinished if one["outcome"] == INTERRUPTED and one["run"] != runs.origin()["run"])
    found: dict[str, Parts] = {}
    for address, gpu in (item for change in killed for item in change["gpus"].items()):
        present = now[address]["parts"] if now and address in now else {}
        for key, value in gpu["before"].items():
            if key not in present or gpu["after"].get(key, present[key]) == present[key]:
                found.setdefault(address, {}).setdefault(key, value)
    for address, parts in interrupted.before_upgrade().items():
        found[address] = {**parts, **found.get(address, {})}
    return found


def _with_own(states: States) -> tuple[list[Change], Change]:
    past = changes()
    if not (past and _is_own(past[-1])):
        now = int(time.time())
        if past and past[-1]["ended"] is None:
            past[-1]["ended"] = past[-1]["began"]
            _read_back(past[-1], states)
        past.append({**runs.origin(), "began": now, "ended": None, "outcome": INTERRUPTED, "reason": None, "gpus": {}})
    return past, past[-1]


def _is_own(change: Change) -> bool:
    """A role that the site's tasks call within an open change is part of that change."""
    origin = runs.origin()
    return change["run"] == origin["run"] and (change["ended"] is None or change["playbook"] == origin["playbook"])


def _gpu(change: Change, address: str, state: GpuState) -> dict[str, Any]:
    blank = {"index": state["index"], "model": state["model"], "before": {}, "after": {}, "unstored": []}
    return change["gpus"].setdefault(address, blank)


def _read_back(change: Change, states: States) -> None:
    """What a write has read back stays, so that nobody else's later change is put down to this one."""
    for address in change["gpus"].keys() & states.keys():
        gpu, now = change["gpus"][address], states[address]["parts"]
        gpu["after"] = {**{key: now[key] for key in gpu["before"] if key in now}, **gpu["after"]}


def _write(past: list[Change]) -> None:
    for change in past[-2:]:
        change["summary"] = in_words(change["gpus"]) or "no GPU changed"
    passes = [one for one in past if one["playbook"] == PASS][-MOST_PASSES:]
    others = [one for one in past if one["playbook"] != PASS][-MOST_CHANGES:]
    kept = set(map(id, (*passes, *others)))
    RECORD.write({"changes": [one for one in past if id(one) in kept]})
