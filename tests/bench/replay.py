"""Replays jobs on A100 80GB GPUs, with the product's own planning code as the policy.

Each second, jobs end, jobs arrive, and the waiting ones take idle slices, oldest first. At each multiple of the period
the policy runs. A node that it reshapes takes no job for 30 seconds.
"""

import csv
import heapq
import math
import random
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from ansible_collections.slicewise.gpu.plugins.module_utils._core.mig.steps import DESTROY_INSTANCE
from ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.facts import from_facts
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.planning import plan_pass
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.supply import Host
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rebalance.waiting import Job, Node
from fleet_facts import JOB, gpu, sliced

PROFILES = {1: "1g.10gb", 2: "2g.20gb", 3: "3g.40gb", 4: "4g.40gb", 7: "7g.80gb"}
PAUSE = 30
FIRST_SECOND, LONGEST = 9_936_000, 14_400
DAY = 86_400


class Arrival(NamedTuple):
    second: int
    profile: str
    duration: int


class Result(NamedTuple):
    mean: float
    p95: int
    reshapes: int
    destroyed: int


def read_trace(path, speed=6):
    """The pods that share a GPU, from a list in the format of Alibaba's cluster-trace-gpu-v2023."""
    jobs = []
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            created, milli = int(row["creation_time"]), int(row["gpu_milli"])
            if row["num_gpu"] == "1" and milli < 1000 and row["scheduled_time"] and created >= FIRST_SECOND:
                duration = int(float(row["deletion_time"])) - int(float(row["scheduled_time"]))
                profile = PROFILES.get(math.ceil(milli * 7 / 1000), PROFILES[7])
                jobs.append(Arrival((created - FIRST_SECOND) // speed, profile, min(duration, LONGEST)))
    return sorted(jobs, key=lambda job: job.second)


def day_and_night(days=7, seed=1):
    """Twelve hours of small jobs alternate with twelve of large ones. Gaps and durations are exponential."""
    rng, jobs, now = random.Random(seed), [], 0.0
    while now < days * DAY:
        sizes, gap = ((1, 1, 2), 33.75) if now % DAY < DAY / 2 else ((3, 4, 7, 7), 120)
        jobs.append(Arrival(int(now), PROFILES[rng.choice(sizes)], round(rng.expovariate(1 / 1800))))
        now += rng.expovariate(1 / gap)
    return jobs


class Cluster:
    def __init__(self, gpus, per_node, empty_only):
        whole = sliced("a100-80gb", "7g.80gb@0")
        self.gpus = [from_facts(gpu("a100-80gb", number % per_node, whole)) for number in range(gpus)]
        self.nodes = {f"node{at:03}": range(at, min(at + per_node, gpus)) for at in range(0, gpus, per_node)}
        self.open_from = [0] * gpus
        self.busy = set()
        self.empty_only = empty_only
        self.reshapes = self.destroyed = 0

    def idle_slices(self, now):
        return [
            (number, part.start, part.profile.name)
            for number, one in enumerate(self.gpus)
            for part in one.instances
            if self.open_from[number] <= now and (number, part.start) not in self.busy
        ]

    def rebalance(self, waiting, now):
        everywhere = frozenset(self.nodes)
        jobs = [Job(str(order), {job.profile: 1}, everywhere, order) for order, job in waiting]
        plan = plan_pass({name: self._host(numbers) for name, numbers in self.nodes.items()}, jobs)
        for name, changes in plan.changes.items():
            self.reshapes += 1
            for change in changes:
                number, after = self.nodes[name][change.plan.after.index], change.plan.after
                lost = [step.instance.start for step in change.plan.steps if step.action == DESTROY_INSTANCE]
                assert self.busy.isdisjoint((number, start) for start in lost)
                self.destroyed += len(lost)
                self.gpus[number] = after
            for number in self.nodes[name]:
                self.open_from[number] = now + PAUSE

    def _host(self, numbers):
        gpus = [
            replace(
                self.gpus[number],
                instances=tuple(
                    replace(part, holders=JOB if (number, part.start) in self.busy else ())
                    for part in self.gpus[number].instances
                ),
            )
            for number in numbers
        ]
        frozen = "it has jobs" if self.empty_only and any(one.all_holders for one in gpus) else None
        return Host(Node(frozen=frozen), gpus, {one.pci_address: list(PROFILES.values()) for one in gpus})


def replay(jobs, gpus=16, per_node=1, empty_only=False, period=60):
    """`empty_only` is Slurm's rule. Seconds in which nothing can happen are passed over."""
    cluster, coming = Cluster(gpus, per_node, empty_only), deque(enumerate(jobs))
    waiting = {profile: deque() for profile in PROFILES.values()}
    running, waits, now, is_news = [], [], 0, False
    while len(waits) < len(jobs):
        while running and running[0][0] <= now:
            cluster.busy.remove(heapq.heappop(running)[1])
            is_news = True
        while coming and coming[0][1].second <= now:
            waiting[coming[0][1].profile].append(coming.popleft())
            is_news = True
        for number, start, profile in cluster.idle_slices(now):
            if waiting[profile]:
                _order, job = waiting[profile].popleft()
                waits.append(now - job.second)
                cluster.busy.add((number, start))
                heapq.heappush(running, (now + max(job.duration, 1), (number, start)))
                is_news = True
        if now % period == 0 and is_news and any(waiting.values()):
            # No more jobs of one profile than this can get a slice.
            oldest = [job for queue in waiting.values() for job, __ in zip(queue, range(7 * gpus))]
            cluster.rebalance(oldest, now)
            is_news = False
        events = [second for second in cluster.open_from if second > now]
        events += [running[0][0]] if running else []
        events += [coming[0][1].second] if coming else []
        events += [now - now % period + period] if is_news and any(waiting.values()) else []
        now = min(events, default=None)
        assert now is not None or len(waits) == len(jobs), "jobs wait for ever"
    waits.sort()
    return Result(sum(waits) / len(waits), waits[math.ceil(0.95 * len(waits)) - 1], cluster.reshapes, cluster.destroyed)
