"""Passes of `rebalance` during a replay, planned by the playbook's own code."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace
from itertools import islice
from typing import Iterable, Sequence

from ...module_utils._core.base.holder import Holder, Kind
from ...module_utils._core.mig.steps import DESTROY_INSTANCE
from ...module_utils._core.nvidia.model import Gpu
from .._rebalance import supply, waiting
from .._rebalance.planning import plan_pass
from .cluster import Cluster, Node, Queue
from .demand import Task
from .fleet import Fleet

PAUSE = 30  # The seconds for which a reshaped node takes no job.

# A pass is shown the idlest nodes, until they have this many GPUs with room, and twice what the jobs want.
_ENOUGH = 24

_JOB = (Holder(Kind.PROCESS, "of a job"),)


class Passes:
    def __init__(self, fleet: Fleet, cluster: Cluster) -> None:
        self._fleet, self._cluster = fleet, cluster
        following = {
            name: sum(bool(cluster.cards[at].on_demand) for at in node.cards) for name, node in cluster.nodes.items()
        }
        self.nodes = {cluster.nodes[name]: count for name, count in following.items() if count}
        self._kinds = {fleet.models[card.model].kinds[name] for card in cluster.cards for name in card.on_demand}
        self._cache = supply.SharedCache()
        self._states: dict[int, dict[frozenset[int], Gpu]] = {}
        self.reopenings: deque[tuple[float, int]] = deque()  # When, and the bits of the pools.
        self.reshapes = self.destroyed = 0

    def run(self, queues: Iterable[Queue], tasks: Sequence[Task], now: float) -> None:
        queues = [queue for queue in queues if not self._kinds.isdisjoint(queue.kinds)]
        wanted = sum(len(queue.waiting) * queue.per_node * queue.nodes * queue.kinds[0].size for queue in queues)
        hosts = self._hosts(max(_ENOUGH, 2 * wanted)) if queues else {}
        if not hosts:
            return
        jobs = [job for queue in queues for job in self._jobs(queue, tasks, hosts)]
        for name, changes in plan_pass(hosts, jobs, self._cache).changes.items():
            node, cards = self._cluster.nodes[name], self._cluster.cards
            numbers = {cards[number].entry["index"]: number for number in node.cards}
            for change in changes:
                number, after = numbers[change.plan.after.index], change.plan.after
                self._cluster.put(number, self._fleet.with_gpu(cards[number], after, cards[number].on_demand))
                self._states.pop(number, None)
                self.destroyed += sum(step.action == DESTROY_INSTANCE for step in change.plan.steps)
            self.reshapes += 1
            self.reopenings.append((now + PAUSE, sum(pool.bit for pool in node.pools.values())))
            self._cluster.closed |= self.reopenings[-1][1]

    def _hosts(self, enough: float) -> dict[str, supply.Host]:
        """Any idle slice that could serve a waiting job has been taken, so only nodes that can change matter."""
        idle = {
            node: gpus - sum(len(pool.busy) * kind.size for kind, pool in node.pools.items() if kind.profile)
            for node, gpus in self.nodes.items()
            if not node.jobs or self._fleet.hosts[node.name].scheduler != "slurm"
        }
        hosts: dict[str, supply.Host] = {}
        for node in sorted(idle, key=lambda node: -idle[node]):
            if enough > 0 and (host := self._host(node)):
                hosts[node.name] = host
                enough -= len(host.on_demand)
        return hosts

    def _host(self, node: Node) -> supply.Host | None:
        cards = self._cluster.cards
        busy = [device for pool in node.pools.values() for device in pool.busy]
        gpus, on_demand = [], {}
        for number in node.cards:
            card, starts = cards[number], frozenset(start for at, start in busy if at == number)
            if card.gpu and card.on_demand and (len(starts) < len(card.devices) or not starts):
                states = self._states.setdefault(number, {})
                gpus.append(states.get(starts) or states.setdefault(starts, _with_jobs(card.gpu, starts)))
                on_demand[card.gpu.pci_address] = card.on_demand
        room = {"cpus": node.cpus, "memory": node.memory} if node.jobs else {}
        return supply.Host(waiting.Node(room=room), gpus, on_demand) if gpus else None

    def _jobs(self, queue: Queue, tasks: Sequence[Task], hosts: dict[str, supply.Host]) -> list[waiting.Job]:
        """The oldest of a queue, as many as could get a slice."""
        pools = [pool for pool in queue.pools if pool.node.name in hosts and pool.kind.profile]
        gpus = sum(len(host.on_demand) for host in hosts.values())
        names, slices = frozenset(pool.node.name for pool in pools), {queue.kinds[0].profile: queue.per_node}
        return [
            waiting.Job("", slices, names, at, {"cpus": tasks[at].cpus, "memory": tasks[at].memory_mib}, queue.nodes)
            for at in islice(queue.waiting, math.ceil(gpus / queue.kinds[0].compute))
        ]


def _with_jobs(gpu: Gpu, starts: frozenset[int]) -> Gpu:
    idle = gpu.keeping(lambda holder: False)
    instances = (replace(one, holders=_JOB) if one.start in starts else one for one in idle.instances)
    return replace(idle, instances=tuple(instances))
