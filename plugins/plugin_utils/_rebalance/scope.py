"""What the inventory says of a pass, before any host is asked: who follows demand, and which queues feed them."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import Any, Iterable, Mapping, NamedTuple, Sequence, TypedDict

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.mig.layout import Entry, parse_layout
from ...module_utils._core.nvidia.names import ProfileName
from .._layout_text import stated_layout
from .._rollout.participant import Kind, Participant
from .._rollout.registry import BY_NAME
from .._rollout.selection import switched_on
from .._variables import Variables
from .planning import plan_pass
from .queues import stated
from .supply import Host, profile_name
from .waiting import MOST_JOBS, Job, Node, Queue


class Cluster(TypedDict):
    """The hosts of one scheduler. Its `queue.yml` runs for the first of them."""

    name: str
    role: str
    hosts: list[str]


class AllowedProfiles(NamedTuple):
    """The profiles that a host's layout names. Only its driver can tell exactly what they mean."""

    on_demand: tuple[ProfileName, ...] = ()
    fixed: tuple[ProfileName, ...] | None = ()  # None where it does not name them.


class Scope:
    def __init__(self, hostvars: Mapping[str, Any], names: Iterable[str]) -> None:
        self.variables = {name: Variables(hostvars[name]) for name in names}
        self.profiles: dict[str, AllowedProfiles] = {}
        clusters: dict[object, Cluster] = {}
        for name, variables in self.variables.items():
            try:
                self.profiles[name] = _allowed_profiles(json.dumps(stated_layout(variables), default=str))
                for one in (one for one in switched_on(variables) if one.kind is Kind.SCHEDULER):
                    key = (one.name, _reader(one).cluster_of(variables))
                    clusters.setdefault(key, Cluster(name=one.name, role=one.full_role, hosts=[]))["hosts"].append(name)
            except Invalid as error:
                raise Invalid(f"{name}: {error}") from None
        self.following = [name for name, allowed in self.profiles.items() if allowed.on_demand]
        self.clusters = [
            one for one in clusters.values() if any(self.profiles[name].on_demand for name in one["hosts"])
        ]

    def queue(self) -> Queue:
        """Join the sources, once the schedulers' steps have run."""
        queues = [*map(self._queue_of, self.clusters), stated.read(self.variables)]
        nodes: dict[str, Node] = {}
        for name, node in (item for queue in queues for item in queue.nodes.items()):
            if nodes.setdefault(name, node) is not node:
                nodes[name] = Node(closed="it belongs to two schedulers")
        return Queue([job for one in queues for job in one.jobs], nodes, [note for one in queues for note in one.notes])

    def unread(self, queue: Queue) -> dict[str, Host]:
        return {name: Host(queue.nodes.get(name, Node())) for name in self.profiles}

    def must_read(self, queue: Queue) -> list[str]:
        """The hosts that matter to the jobs which the idle slices known to the schedulers do not serve."""
        hosts = self.unread(queue)
        wanted: set[str] = set()
        while more := self._of_use(queue, [left.job for left in plan_pass(hosts, queue.jobs).unserved]) - wanted:
            wanted |= more
            # An older job may have their idle slices destroyed, and a younger one then needs other hosts.
            hosts.update({name: Host(replace(hosts[name].node, idle={})) for name in more})
        return [name for name in self.profiles if name in wanted]

    def _of_use(self, queue: Queue, jobs: Sequence[Job]) -> set[str]:
        """The hosts that might be reshaped for these jobs, and those whose idle slices might make that needless."""
        nodes = {name: host.node for name, host in self.unread(queue).items() if not host.node.closed}
        wanted = {name for name in self.following if name in nodes and nodes[name].unfinished}
        places: dict[tuple[str, ...], set[frozenset[str]]] = {}
        for job in jobs:
            places.setdefault(tuple(job.slices), set()).add(job.hosts)
        for words, choices in places.items():
            able = [
                name for name in frozenset().union(*choices) if name in nodes and self.offers(name, nodes[name], words)
            ]
            open_ones = {name for name in able if not nodes[name].frozen and self.makes(name, nodes[name], words)}
            if open_ones:
                wanted.update(open_ones, (name for name in able if nodes[name].idle is None))
        return wanted

    def makes(self, name: str, node: Node, words: Iterable[str]) -> bool:
        """Whether the host may have one of these on demand."""
        return any(_may_be_among(node.aliases.get(word, word), self.profiles[name].on_demand) for word in words)

    def offers(self, name: str, node: Node, words: Iterable[str]) -> bool:
        """Whether the host may have all of these."""
        on_demand, fixed = self.profiles[name]
        return fixed is None or all(_may_be_among(node.aliases.get(word, word), on_demand + fixed) for word in words)

    def _queue_of(self, cluster: Cluster) -> Queue:
        name, hosts = cluster["name"], cluster["hosts"]
        result = self.variables[hosts[0]].as_given.get(f"_gpu_queue_{name}") or {}
        if not result or result.get("failed") or result.get("unreachable") or result.get("skipped"):
            raise Invalid(f"The {name} queue of {hosts[0]} was not read: {result.get('msg') or 'no answer'}")
        queue: Queue = _reader(BY_NAME[name]).read(result, {host: self.variables[host] for host in hosts})
        if len(queue.jobs) > MOST_JOBS:
            raise Invalid(f"The {name} queue has {len(queue.jobs)} waiting jobs; the limit is {MOST_JOBS}.")
        unknown = Node(closed=f"{name} does not know it")
        return replace(queue, nodes={host: queue.nodes.get(host, unknown) for host in hosts})


def _reader(scheduler: Participant) -> Any:
    """The module of its name in `queues`, with `cluster_of` and `read`."""
    return import_module(f"{stated.__package__}.{scheduler.name}")


@lru_cache(maxsize=None)
def _allowed_profiles(layout: str) -> AllowedProfiles:
    """Most hosts share their layout, so it comes as text."""
    entries: list[Entry] = [] if layout == "null" else parse_layout(json.loads(layout))
    fixed = [entry for entry in entries if entry.mig and not entry.on_demand]
    is_open_ended = any(entry.items is None or entry.balanced for entry in fixed)
    return AllowedProfiles(
        tuple(name for entry in entries for name in entry.on_demand),
        None if is_open_ended else tuple(item.name for entry in fixed for item in entry.items or ()),
    )


@lru_cache(maxsize=4096)
def _may_be_among(word: str, names: tuple[ProfileName, ...]) -> bool:
    wanted = profile_name(word)
    return wanted is not None and any(
        wanted.id is not None
        or name.id is not None
        or (
            (name.slices, name.suffix) == (wanted.slices, wanted.suffix)
            and (name.gigabytes == wanted.gigabytes or None in (name.gigabytes, wanted.gigabytes))
        )
        for name in names
    )
