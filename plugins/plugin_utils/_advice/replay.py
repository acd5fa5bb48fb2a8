"""Play jobs on a layout, and tell how long each waits and runs.

At each moment jobs end, jobs arrive, and the waiting ones start, oldest first. A job that finds no room holds up
those that ask for the same devices, and on Slurm all younger jobs on the nodes that it waits for.
GPUs with `on_demand` get a pass of `rebalance` at each multiple of a period.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple, Sequence

from .cluster import Cluster, Grant, Queue
from .demand import Need, Rules, Task
from .fleet import Fleet, Layout, offered_kinds
from .reshaping import Passes

PERIOD = 300  # The longest that the manual suggests.


@dataclass(frozen=True)
class Replay:
    """In seconds, for each task. Both are infinite for one that the layout cannot run."""

    waits: list[float]
    times: list[float]  # From submission to end.
    reshapes: int = 0
    destroyed: int = 0

    def of(self, part: slice) -> Replay:
        return Replay(self.waits[part], self.times[part])


class Setup(NamedTuple):
    layout: Layout
    rules: Rules  # Without any, jobs ask for what they had.


def replay(
    tasks: Sequence[Task], fleet: Fleet, setup: Setup, follows: Sequence[bool] = (), period: float = PERIOD
) -> Replay:
    """`follows` says of each task whether its user follows the rules. By default all do."""
    cluster = Cluster(fleet, setup.layout)
    passes = Passes(fleet, cluster)
    queues, seconds = _requests(tasks, fleet, cluster, setup, follows or [True] * len(tasks))
    waits = [math.inf] * len(tasks)
    arrivals = [*(task.submit for task in tasks), math.inf]
    running: list[tuple[float, int, list[Grant]]] = [(math.inf, 0, [])]
    active: dict[Queue, None] = {}
    arrived, now, next_pass = 0, arrivals[0], math.inf
    while now < math.inf:
        has_changed = running[0][0] <= now or arrivals[arrived] <= now
        while running[0][0] <= now:
            cluster.release(heappop(running)[2])
        while arrivals[arrived] <= now:
            if queues[arrived].is_possible:
                queues[arrived].waiting.append(arrived)
                active[queues[arrived]] = None
            arrived += 1
        while passes.reopenings and passes.reopenings[0][0] <= now:
            cluster.closed &= ~passes.reopenings.popleft()[1]

        heads = sorted((queue.waiting[0], queue) for queue in active if queue.bits & cluster.ready)
        while heads:
            at, queue = heappop(heads)
            if grants := cluster.start(queue, tasks[at], now + seconds[at], active):
                waits[at], has_changed = now - arrivals[at], True
                heappush(running, (now + seconds[at], at, grants))
                queue.waiting.popleft()
                if queue.waiting:
                    heappush(heads, (queue.waiting[0], queue))
                else:
                    del active[queue]

        if not active:
            next_pass = math.inf
        elif has_changed and passes.nodes:
            next_pass = min(next_pass, math.ceil(now / period) * period)
        if next_pass <= now:
            passes.run(active, tasks, now)
            next_pass = math.inf
        reopening = passes.reopenings[0][0] if passes.reopenings else math.inf
        now = min(running[0][0], arrivals[arrived], next_pass, reopening)
    return Replay(waits, [wait + took for wait, took in zip(waits, seconds)], passes.reshapes, passes.destroyed)


def _requests(
    tasks: Sequence[Task], fleet: Fleet, cluster: Cluster, setup: Setup, follows: Sequence[bool]
) -> tuple[list[Queue], list[float]]:
    """The queue that each task joins, and the seconds that it runs."""
    offered = offered_kinds(fleet, setup.layout)
    by_request: dict[object, Queue] = {}
    by_need: dict[tuple[Need, bool], tuple[Queue, float]] = {}
    queues, seconds = [], []
    for task, is_following in zip(tasks, follows):
        need, key = task.need, (task.need, is_following)
        if key not in by_need:
            kinds = need.asks_for(offered, setup.rules if is_following else {})
            request = (frozenset(kinds), need.per_node, need.nodes)
            if request not in by_request:
                by_request[request] = Queue(kinds, need.per_node, need.nodes, cluster.pools)
            by_need[key] = by_request[request], need.slowdown(kinds[0]) if kinds else 1.0
        queue, slowdown = by_need[key]
        queues.append(queue)
        seconds.append(task.seconds * slowdown)
    return queues, seconds
