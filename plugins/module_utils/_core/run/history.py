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
from . import interrupted
from .boot_records import stored_parts
from .parts import AMD, GpuState, Parts, change_in_words, layouts
from .runs import Run

RECORD = Record("history", version=1)
PASS = "rebalance"
# Counted apart, so that a pass every minute does not push out the last apply.
MOST_CHANGES, MOST_PASSES = 50, 20
MOST_REASON_LETTERS = 1000
CHANGED, FAILED, INTERRUPTED = "changed", "failed", "interrupted"

Change = Dict[str, Any]
States = Mapping[str, GpuState]


def changes() -> list[Change]:
    """The recorded changes, oldest first."""
    return (RECORD.read() or {}).get("changes", [])


def last_change() -> Change | None:
    return next(({key: one[key] for key in one if key != "gpus"} for one in reversed(changes())), None)


def unfinished_maintenances() -> list[str]:
    """The names of those that have begun since the host last came through a change."""
    recent = takewhile(lambda change: change["outcome"] != CHANGED, reversed(changes()))
    return [change["begun_maintenance"] for change in recent if "begun_maintenance" in change]


class History:
    """One reading of the record, as one run sees it. To write, read it under the host's lock."""

    def __init__(self, run: Run) -> None:
        self._run, self._past = run, changes()

    def recent_failures(self) -> dict[str, Any] | None:
        """Describe the newest changes, as far back as none of them succeeded."""
        failed = self._since_last_success()
        if not failed:
            return None
        seconds = max(0, int(time.time()) - (failed[0]["ended"] or failed[0]["began"]))
        newest = {"run": failed[0]["run"], "reason": failed[0]["reason"], "gpus": list(failed[0]["gpus"])}
        return {"count": len(failed), "seconds_since": seconds, **newest}

    def unclosed(self) -> Change | None:
        """The change that another run has left open."""
        return next((one for one in self._past[-1:] if one["ended"] is None and one["run"] != self._run.id), None)

    def is_interrupted(self) -> bool:
        return bool(self.unclosed() or interrupted.before_upgrade())

    def shows_management(self) -> bool:
        """Whether the collection has changed this host, and has not been taken off it since."""
        last = next((one for one in reversed(self._past) if any(map(changed_parts, one["gpus"].values()))), None)
        return last is not None and not last["playbook"].endswith("teardown")

    def interrupted_layout(self, name: str) -> list[dict[str, Any]] | None:
        """A participant's entries from before an interrupted change. A roll-out that is under way closes it itself."""
        is_due = self.is_interrupted() and not self._run.is_rollout
        return layouts(self._before_interruption({})).get(name) if is_due else None

    def note_before(self, states: States) -> None:
        """Note these parts before a write. Each keeps the value that it had before the run's first write to it."""
        earlier, own, stored = self._before_interruption(states), self._open(states), stored_parts()
        # A teardown removes the boot unit before its first write.
        is_teardown = own["playbook"].endswith("teardown")
        for address, state in states.items():
            gpu = _gpu(own, address, state)
            for key, value in state["parts"].items():
                if key not in gpu["before"] and (address, key) not in stored and not is_teardown:
                    gpu["unstored"].append(key)
                gpu["before"].setdefault(key, earlier.get(address, {}).get(key, value))
                gpu["after"].pop(key, None)
        own.update(ended=None, outcome=INTERRUPTED)
        with self._run.record_write():
            _write(self._past)

    def note_after(self, states: States) -> None:
        if own := self._own():
            _read_back(own, states)
            with suppress(OSError):
                _write(self._past)

    def note(self, **keys: str) -> None:
        """Add to the run's change, which is then open."""
        self._open({}).update(keys, ended=None, outcome=INTERRUPTED)
        _write(self._past)

    def addresses_to_close(self) -> set[str]:
        return {*self._before_interruption({}), *(self._own() or {}).get("gpus", ())}

    def close(
        self, outcome: str, reason: str | None, states: States, finished: Mapping[str, Collection[str]]
    ) -> Change:
        """End the run's change. It takes over from an interrupted one the parts that it has `finished`, by address."""
        earlier, own = self._before_interruption(states), self._open(states)
        for address in earlier.keys() & finished.keys() & states.keys():
            for key in earlier[address].keys() & set(finished[address]):
                _gpu(own, address, states[address])["before"].setdefault(key, earlier[address][key])
        _read_back(own, states)
        own.update(ended=int(time.time()), outcome=outcome, reason=reason and reason[:MOST_REASON_LETTERS])
        with suppress(OSError):
            _write(self._past)
        return own

    def _since_last_success(self) -> list[Change]:
        """The changes after the last one that succeeded, newest first."""
        return list(takewhile(lambda change: change["outcome"] != CHANGED, reversed(self._past)))

    def _before_interruption(self, now: States) -> dict[str, Parts]:
        """The parts from before the killed runs, by address. What somebody has changed since, by `now`, is left out."""
        unfinished = self._since_last_success()
        killed = (one for one in unfinished if one["outcome"] == INTERRUPTED and one["run"] != self._run.id)
        found: dict[str, Parts] = {}
        for address, gpu in (item for change in killed for item in change["gpus"].items()):
            present = now[address]["parts"] if address in now else {}
            for key, value in gpu["before"].items():
                if key not in present or gpu["after"].get(key, present[key]) == present[key]:
                    found.setdefault(address, {}).setdefault(key, value)
        for address, parts in interrupted.before_upgrade().items():
            found[address] = {**parts, **found.get(address, {})}
        return found

    def _own(self) -> Change | None:
        """The run's change. A role that the site's tasks call within an open change is part of that change."""
        own = (one for one in self._past[-1:] if one["run"] == self._run.id)
        return next((one for one in own if one["ended"] is None or one["playbook"] == self._run.playbook), None)

    def _open(self, states: States) -> Change:
        run, past = self._run, self._past
        if not self._own():
            if past and past[-1]["ended"] is None:
                past[-1]["ended"] = past[-1]["began"]
                _read_back(past[-1], states)
            origin = {"run": run.id, "playbook": run.playbook, "user": run.user, "controller": run.controller}
            blank = {"began": int(time.time()), "ended": None, "outcome": INTERRUPTED, "reason": None}
            past.append({**origin, **blank, "gpus": {}})
        return past[-1]


def changed_parts(gpu: Mapping[str, Any]) -> Parts:
    """The former value of each part of a change's GPU that is not known to be the same afterwards."""
    return {key: value for key, value in gpu["before"].items() if gpu["after"].get(key) != value}


@contextmanager
def recording(run: Run, before: States, read_back: Callable[[], States]) -> Iterator[None]:
    """Record the writes of the block to these parts of these GPUs. A module on its own is a whole change."""
    History(run).note_before(before)
    outcome, reason = INTERRUPTED, None
    try:
        yield
        outcome = CHANGED
    except (GpuError, OSError) as error:
        outcome, reason = FAILED, str(error)
        raise
    finally:
        with suppress(GpuError, OSError):  # What is not read back stays unknown.
            History(run).note_after(read_back())
            if not run.is_rollout:
                History(run).close(outcome, reason, {}, {})


def in_words(gpus: Mapping[str, Mapping[str, Any]]) -> str:
    """GPUs with the same change are named together."""
    indexes: dict[tuple[str, str], list[str]] = {}
    for gpu in gpus.values():
        if words := change_in_words(gpu["before"], gpu["after"]):
            indexes.setdefault(("AMD GPU" if AMD in gpu["before"] else "GPU", words), []).append(str(gpu["index"]))
    return "; ".join(f"{noun} {', '.join(numbers)}: {words}" for (noun, words), numbers in indexes.items())


def _gpu(change: Change, address: str, state: GpuState) -> dict[str, Any]:
    blank = {"index": state["index"], "model": state["model"], "before": {}, "after": {}, "unstored": []}
    return change["gpus"].setdefault(address, blank)


def _read_back(change: Change, states: States) -> None:
    """Note the GPUs after a change. An earlier reading stays, so that nobody else's work is put down to this one."""
    for address in change["gpus"].keys() & states.keys():
        gpu, now = change["gpus"][address], states[address]["parts"]
        gpu["after"] = {**{key: now[key] for key in gpu["before"] if key in now}, **gpu["after"]}


def _write(past: list[Change]) -> None:
    for change in past[-2:]:
        maintenance = f"maintenance {change['maintenance']}" if "maintenance" in change else ""
        change["summary"] = "; ".join(filter(None, (maintenance, in_words(change["gpus"])))) or "no GPU changed"
    passes = [one for one in past if one["playbook"] == PASS][-MOST_PASSES:]
    others = [one for one in past if one["playbook"] != PASS][-MOST_CHANGES:]
    maintenances = [one for one in past if "maintenance" in one][-MOST_CHANGES:]  # Or a timer would repeat one.
    kept = set(map(id, (*passes, *others, *maintenances)))
    RECORD.write({"changes": [one for one in past if id(one) in kept]})
