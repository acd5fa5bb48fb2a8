"""The state of a fleet during a replay: which devices, cores and memory are free."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter, deque
from heapq import heappop, heappush
from itertools import accumulate
from typing import Iterable, Iterator, NamedTuple, Sequence, Tuple

from .demand import Task
from .fleet import Card, Fleet, Kind, Layout

Device = Tuple[int, int]  # A card's place in the layout, and the position on it.


class Node:
    def __init__(self, name: str, cpus: float | None, memory_mib: float | None) -> None:
        self.name = name
        self.all_cpus = self.cpus = cpus or math.inf
        self.all_memory = self.memory = memory_mib or math.inf
        self.cards: list[int] = []
        self.pools: dict[Kind, Pool] = {}
        self.jobs = 0
        self.held_bits = 0  # The pools that a job which waits for this node keeps from younger jobs.


class Pool:
    """The devices of one kind on one node."""

    def __init__(self, node: Node, kind: Kind, number: int) -> None:
        self.node, self.kind = node, kind
        self.bit = 1 << number
        self.most = 0
        self.free: list[Device] = []  # A heap.
        self.busy: dict[Device, float] = {}  # Until when.
        self.booked_by: Queue | None = None
        self.booked_from = 0.0

    def time_of(self, count: int) -> float:
        """When so many devices will be free."""
        ends = sorted(self.busy.values())[: max(0, count - len(self.free))]
        return ends[-1] if ends else -math.inf


class Queue:
    """The waiting jobs that ask for the same devices, oldest first."""

    def __init__(self, kinds: Sequence[Kind], per_node: int, nodes: int, pools: Sequence[Pool]) -> None:
        self.kinds, self.per_node, self.nodes = kinds, per_node, nodes
        self.pools = [pool for pool in pools if pool.kind in kinds and pool.most >= per_node]
        self.bits = sum(pool.bit for pool in self.pools)
        self.waiting: deque[int] = deque()  # Places in the list of tasks.
        self.booked: list[Pool] = []
        held = list(dict.fromkeys(pool.node.held_bits for pool in self.pools if pool.node.held_bits))
        self._holdable = len(held)
        self._held_sums = [0, *accumulate(held * 2)]

    @property
    def is_possible(self) -> bool:
        return len(self.pools) >= self.nodes

    def held_from(self, at: int) -> int:
        """The pools that its jobs keep from the task at this place: each older one holds as many nodes as it needs.

        Slurm's backfill reserves whole nodes, and time limits are seldom tight enough for a job to pass. Which nodes
        it picks is not known, so they take turns.
        """
        if not self._holdable:
            return 0
        older = bisect_left(self.waiting, at, 0, min(len(self.waiting), self._holdable + 1)) - bool(self.booked)
        first = self.waiting[0] % self._holdable
        bits = self._held_sums[first + min(older * self.nodes, self._holdable)] - self._held_sums[first]
        for pool in self.booked:
            bits |= pool.node.held_bits
        return bits


class Grant(NamedTuple):
    """What a job has on one node."""

    pool: Pool
    devices: list[Device]
    cpus: float
    memory: float


class Cluster:
    """Sets of pools are the bits of a number, which finds the first one with a free device in one step."""

    def __init__(self, fleet: Fleet, layout: Layout) -> None:
        self.cards = list(layout)
        self.nodes = {name: Node(name, host.cpus, host.memory_mib) for name, host in fleet.hosts.items()}
        self.pools: list[Pool] = []
        self.ready = 0  # The pools that have a free device.
        self.closed = 0
        for number, card in enumerate(layout):
            node = self.nodes[card.host]
            node.cards.append(number)
            for kind, count in _most_devices(fleet, card).items():
                if kind not in node.pools:
                    node.pools[kind] = Pool(node, kind, len(self.pools))
                    self.pools.append(node.pools[kind])
                node.pools[kind].most += count
            self.put(number, card)
        for name, node in self.nodes.items():
            # A job that waits for a slice which rebalance has yet to make holds nothing up.
            if fleet.hosts[name].scheduler == "slurm" and not any(layout[at].on_demand for at in node.cards):
                node.held_bits = sum(pool.bit for pool in node.pools.values())

    def put(self, number: int, card: Card) -> None:
        """Give a card its new devices. Those that are busy stay."""
        self.cards[number] = card
        for pool in self.nodes[card.host].pools.values():
            own = [(number, position) for position, kind in card.devices if kind == pool.kind]
            others = [device for device in pool.free if device[0] != number]
            pool.free = sorted([*others, *(device for device in own if device not in pool.busy)])
            self.ready = self.ready | pool.bit if pool.free else self.ready & ~pool.bit

    def start(self, queue: Queue, task: Task, end: float, others: Iterable[Queue]) -> list[Grant]:
        """Take the first nodes with room, or none. A job on several devices that finds none books some."""
        pools, at, bits = [], queue.waiting[0], self.ready & queue.bits & ~self.closed
        for other in others:
            if bits and other.waiting[0] < at:
                bits &= ~other.held_from(at)
        for pool in self._pools_in(bits):
            node = pool.node
            if (
                len(pool.free) >= queue.per_node
                and (task.cpus <= node.cpus or node.cpus == node.all_cpus)
                and (task.memory_mib <= node.memory or node.memory == node.all_memory)
                and (pool.booked_by is None or at <= pool.booked_by.waiting[0] or end <= pool.booked_from)
            ):
                pools.append(pool)
                if len(pools) == queue.nodes:
                    while queue.booked:
                        queue.booked.pop().booked_by = None
                    return [self._take(pool, queue.per_node, task, end) for pool in pools]
        if queue.per_node * queue.nodes > 1 and not queue.booked:
            _book(queue)
        return []

    def release(self, grants: Sequence[Grant]) -> None:
        for pool, devices, cpus, memory in grants:
            for device in devices:
                del pool.busy[device]
                heappush(pool.free, device)
            self.ready |= pool.bit
            pool.node.cpus += cpus
            pool.node.memory += memory
            pool.node.jobs -= 1

    def _take(self, pool: Pool, count: int, task: Task, end: float) -> Grant:
        node, devices = pool.node, [heappop(pool.free) for __ in range(count)]
        for device in devices:
            pool.busy[device] = end
        if not pool.free:
            self.ready ^= pool.bit
        node.cpus -= task.cpus
        node.memory -= task.memory_mib
        node.jobs += 1
        return Grant(pool, devices, task.cpus, task.memory_mib)

    def _pools_in(self, bits: int) -> Iterator[Pool]:
        while bits:
            lowest = bits & -bits
            yield self.pools[lowest.bit_length() - 1]
            bits ^= lowest


def _book(queue: Queue) -> None:
    """Keep the nodes that are free soonest, or small jobs would pass a large one for ever."""
    times = {pool: pool.time_of(queue.per_node) for pool in queue.pools if pool.booked_by is None}
    if len(times) >= queue.nodes:
        queue.booked = sorted(times, key=times.__getitem__)[: queue.nodes]
        for pool in queue.booked:
            pool.booked_by, pool.booked_from = queue, times[queue.booked[-1]]


def _most_devices(fleet: Fleet, card: Card) -> Counter[Kind]:
    model = fleet.models[card.model]
    coming = {model.kinds[profile.name]: profile.total for profile in model.profiles if profile.name in card.on_demand}
    return Counter(kind for __, kind in card.devices) | Counter(coming)
