"""Who holds a device, as the facts and the messages say it."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Iterable, Mapping, Sequence

from .processes import process_cgroup, process_name, process_start, process_unit, process_user
from .values import some

MOST_NAMED = 4
_LONGEST_NAME = 100


class Kind(str, Enum):
    PROCESS = "process"
    CONTAINER = "container"
    SLURM_JOB = "slurm_job"
    POD = "pod"
    PROTECT = "protect"


@dataclass(frozen=True)
class Holder:
    """A user of a device, identified by kind and id. One without an id stands for unreadable evidence."""

    kind: Kind
    id: str | None = None
    name: str | None = field(default=None, compare=False)
    user: str | None = field(default=None, compare=False)
    since: int | None = field(default=None, compare=False)  # In seconds since the epoch.
    until: int | None = field(default=None, compare=False)
    remark: str | None = field(default=None, compare=False)  # For messages only.

    @property
    def key(self) -> str:
        return f"{self.kind.value} {self.id}"

    def as_dict(self) -> dict[str, Any]:
        texts = {"kind": self.kind.value, "id": self.id, "name": _printable(self.name), "user": _printable(self.user)}
        return {**texts, "since": moment(self.since), "until": moment(self.until)}

    def __str__(self) -> str:
        noun = "Slurm job" if self.kind is Kind.SLURM_JOB else self.kind.value
        if self.kind is Kind.PROTECT:
            return f"{self.id} in `protect`"
        if self.id is None:
            return f"a {noun} for all that is known ({self.remark})"
        first, second = self.id, self.name
        if self.kind in (Kind.CONTAINER, Kind.POD):
            short = re.sub(r"^([0-9a-f]{12})[0-9a-f]{52}$", r"\1", self.id)
            first, second = (self.name, short if self.kind is Kind.CONTAINER else None) if self.name else (short, None)
        user, until = self.user and f"user {self.user}", self.until and f"until {moment(self.until)}"
        known = ", ".join(str(_printable(part)) for part in (second, user, until, self.remark) if part)
        return f"{noun} {_printable(first)}" + (f" ({known})" if known else "")


def process_holder(pid: int) -> Holder:
    container = re.search(r"[/-]([0-9a-f]{12})[0-9a-f]{52}", process_cgroup(pid))
    home = f"container {container[1]}" if container else process_unit(pid)
    return Holder(Kind.PROCESS, str(pid), process_name(pid), process_user(pid), process_start(pid), remark=home)


def unique(holders: Iterable[Holder]) -> tuple[Holder, ...]:
    return tuple(dict.fromkeys(holders))


def is_busy(holders: Sequence[Holder]) -> bool | None:
    """Whether a device with these holders is busy. None means unknown, which is never idle."""
    return any(holder.id is not None for holder in holders) or (None if holders else False)


def usage(holders: Sequence[Holder]) -> dict[str, Any]:
    """What the facts say of a device."""
    return {"busy": is_busy(holders), "holders": [holder.as_dict() for holder in unique(holders)]}


def named(holders: Sequence[Holder]) -> str:
    """List holders for a message. Jobs, pods and containers come first, since they say more than a process id."""
    ordered = sorted(holders, key=lambda holder: holder.kind is Kind.PROCESS)
    return some(ordered, MOST_NAMED)


def is_waitable(holders: Iterable[Holder]) -> bool:
    """Jobs end, and `protect` does not."""
    return all(holder.kind is not Kind.PROTECT for holder in holders)


def described(entries: Iterable[Mapping[str, Any]]) -> str:
    """Name holders that are given as the facts list them."""

    def holder(entry: Mapping[str, Any]) -> Holder:
        remark = "it cannot be read" if entry["id"] is None else entry["until"] and f"until {entry['until']}"
        return Holder(Kind(entry["kind"]), entry["id"], entry["name"], entry["user"], remark=remark)

    return named(unique(map(holder, entries)))


def moment(seconds: int | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _printable(text: str | None) -> str | None:
    """Users choose these names, and an escape sequence in one would reach the operator's terminal."""
    return text and "".join(letter if letter.isprintable() else "?" for letter in text[:_LONGEST_NAME])
