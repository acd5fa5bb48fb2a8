"""What every source of waiting jobs gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Mapping, NamedTuple, Sequence

# Of one source. A count of equal jobs, as in an array, is one.
MOST_JOBS = 100_000


class Gang(NamedTuple):
    name: str
    least: int  # None of its jobs starts unless so many can.


@dataclass(frozen=True)
class Job:
    name: str  # Its user's own text.
    slices: Mapping[str, int]  # On one node, by profile or by one of that node's aliases.
    hosts: frozenset[str]  # Where it could run. Jobs that agree should share one set, which is faster.
    since: float = math.inf  # In seconds since 1970. Without it, the job comes after those that have one.
    needs: Mapping[str, float] = field(default_factory=dict)  # What else it takes of a node's `room`.
    nodes: int = 1  # It needs all that on so many nodes at once.
    count: int = 1  # So many equal jobs, each of which can start alone.
    ignored_because: str | None = None  # Why it does not count: it waits for more than a slice.
    gang: Gang | None = None  # Its jobs have one `since`, and stand together in the queue.
    barriers: Mapping[str, str] = field(default_factory=dict)  # Why it may not run on a host, where that is known.


@dataclass(frozen=True)
class Node:
    """What a scheduler knows of a host."""

    idle: Mapping[str, int] | None = None  # Slices that no job has, by profile. With None the host must be read.
    room: Mapping[str, float] = field(default_factory=dict)  # What is left. A resource that is not named never ends.
    aliases: Mapping[str, str] = field(default_factory=dict)  # The profile that each of the site's own names means.
    frozen: str | None = None  # Why it may not be reshaped now, though its idle slices serve: "it has jobs".
    closed: str | None = None  # Why it takes no job at all: "it is drained".
    unfinished: bool = False  # A pass closed it and did not open it again. Such a node is not `closed`.


@dataclass(frozen=True)
class Queue:
    jobs: Sequence[Job] = ()
    nodes: Mapping[str, Node] = field(default_factory=dict)  # By inventory name.
    notes: Sequence[str] = ()  # What could not be read, and what follows from that.
