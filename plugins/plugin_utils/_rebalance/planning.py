"""From waiting jobs and idle slices to the GPUs that change. Nothing here touches a host."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Mapping, NamedTuple, Sequence, Tuple

from ...module_utils._core.mig.planner import Plan
from .supply import Host, Offer, SharedCache, Supply, Wants, profile_name
from .waiting import Gang, Job

_Cost = Tuple[bool, bool, int, bool, int]  # It ends in the host's rank.
_FREE: _Cost = (False, False, 0, False, 0)


class Change(NamedTuple):
    plan: Plan
    jobs: list[Job]  # Those that were promised a slice of this GPU.


class Unserved(NamedTuple):
    job: Job
    count_left: int


@dataclass(frozen=True)
class PassPlan:
    changes: dict[str, list[Change]]
    served: int
    unserved: list[Unserved]
    supplies: Mapping[str, Supply] = field(repr=False)
    short_gangs: Mapping[Gang, int] = field(default_factory=dict)  # For how many of its jobs each had room.


class _Fleet(NamedTuple):
    supplies: Sequence[Supply]
    ranks: Mapping[Wants, Sequence[int]]  # The positions of those that have or can make each set of slices.


class _Allocator:
    """The offers of all hosts for one set of slices, best first.

    A promise of idle slices only makes a host's other offers worse, so each is renewed only when it is next in line.
    """

    def __init__(self, wants: Wants, supplies: Sequence[Supply], ranks: Sequence[int], may_reshape: bool) -> None:
        self._wants, self._supplies, self._may_reshape = wants, supplies, may_reshape
        self._offers: dict[int, tuple[_Cost, Offer, int]] = {}
        for rank in ranks:
            self._ask(rank)
        self._ranking = sorted(cost for cost, _offer, _promises in self._offers.values())
        self.reshaped: set[int] = set()  # Those hosts' offers may have become better.

    def best(self, job: Job) -> list[tuple[int, Offer]]:
        """One offer for each of the job's nodes, or fewer."""
        while self.reshaped:
            self._renew(self.reshaped.pop())
        found: list[tuple[int, Offer]] = []
        position, ranking = 0, self._ranking
        while position < len(ranking) and len(found) < job.nodes:
            rank = ranking[position][-1]
            supply = self._supplies[rank]
            if supply.name not in job.hosts or not supply.has_room(job.needs):
                position += 1
            elif self._offers[rank][2] == supply.promises:
                found.append((rank, self._offers[rank][1]))
                position += 1
            else:
                self._renew(rank, ranking[position])
        return found

    def _ask(self, rank: int, least: _Cost = _FREE) -> _Cost | None:
        supply = self._supplies[rank]
        offer = supply.offer(self._wants, self._may_reshape)
        if offer is None:
            return None
        is_risky = offer.reshapes and supply.host.has_failed
        # Among equals, a host that changes anyway keeps another one open.
        cost = max(least, (offer.reshapes, is_risky, offer.destroyed, offer.reshapes and not supply.reshaping, rank))
        self._offers[rank] = (cost, offer, supply.promises)
        return cost

    def _renew(self, rank: int, least: _Cost = _FREE) -> None:
        if rank in self._offers:
            del self._ranking[bisect_left(self._ranking, self._offers.pop(rank)[0])]
            if cost := self._ask(rank, least):
                insort(self._ranking, cost)


class _Round:
    """Promise slices to the jobs, oldest first."""

    def __init__(self, jobs: Sequence[tuple[Job, Wants]], fleet: _Fleet, may_reshape: bool) -> None:
        self._supplies, self._ranks, self._may_reshape = fleet.supplies, fleet.ranks, may_reshape
        self._allocators: dict[Wants, _Allocator] = {}
        self._unservable: set[object] = set()
        self.jobs_by_gpu: dict[tuple[str, int], list[Job]] = {}
        for supply in fleet.supplies:
            supply.forget_promises()
        self.served = [self._serve(job, wants) for job, wants in jobs]

    def _serve(self, job: Job, wants: Wants) -> int:
        kind = (wants, job.hosts, job.nodes, *job.needs.items())
        if kind in self._unservable:
            return 0
        if wants not in self._allocators:
            self._allocators[wants] = _Allocator(wants, self._supplies, self._ranks[wants], self._may_reshape)
        for served in range(job.count):
            offers = self._allocators[wants].best(job)
            if len(offers) < job.nodes:
                self._unservable.add(kind)
                return served
            for rank, offer in offers:
                self._supplies[rank].promise(offer, job.needs)
                for slot in offer.promised:
                    self.jobs_by_gpu.setdefault((self._supplies[rank].name, slot), []).append(job)
                for allocator in self._allocators.values() if offer.reshapes else ():
                    allocator.reshaped.add(rank)
        return job.count


def plan_pass(hosts: Mapping[str, Host], waiting: Sequence[Job], cache: SharedCache | None = None) -> PassPlan:
    """A gang that can be served only in part gets nothing, and the plan is made again without it."""
    gangs: dict[Gang, list[Job]] = {}
    for job in sorted((job for job in waiting if job.gang), key=lambda job: job.since):
        if job.gang and job.ignored_because is None:
            gangs.setdefault(job.gang, []).append(job)
    short: dict[Gang, int] = {}
    cache = cache or SharedCache()
    while True:
        plan = _plan(hosts, [job for job in waiting if job.gang not in short], cache)
        left = Counter(one.job.gang for one in plan.unserved)
        served = {gang: len(jobs) - left[gang] for gang, jobs in gangs.items() if gang not in short}
        oldest = next((gang for gang, count in served.items() if 0 < count < gang.least), None)
        if oldest is None:
            dropped = [Unserved(job, job.count) for gang in short for job in gangs[gang]]
            return replace(plan, unserved=[*plan.unserved, *dropped], short_gangs=short)
        # Each younger one of the same kind would take its place and fall short too.
        kind = _kind_of(oldest, gangs[oldest])
        short.update(
            {one: served[oldest] for one in served if served[one] < one.least and _kind_of(one, gangs[one]) == kind}
        )


def _kind_of(gang: Gang, jobs: Sequence[Job]) -> object:
    return gang.least, [(job.slices, job.hosts, job.needs) for job in jobs]


def _plan(hosts: Mapping[str, Host], waiting: Sequence[Job], cache: SharedCache) -> PassPlan:
    """Reshape for the jobs that idle slices do not serve, for as long as that serves an older job or one more.

    The result is a state in which it would not, so the same queue gives no further change.
    """
    jobs = [(job, wants_of(job)) for job in sorted(waiting, key=lambda job: job.since) if job.ignored_because is None]
    supplies = [Supply(name, hosts[name], cache) for name in _least_wanted_first(hosts, [job for job, __ in jobs])]
    kinds = {wants for __, wants in jobs}
    fleet = _Fleet(supplies, {wants: [at for at, one in enumerate(supplies) if one.knows(wants)] for wants in kinds})
    jobs_by_gpu: dict[tuple[str, int], list[Job]] = {}
    served, everyone = _Round(jobs, fleet, may_reshape=False).served, [job.count for job, __ in jobs]
    while served != everyone:
        reshaping = _Round(jobs, fleet, may_reshape=True)
        before = {supply: supply.shapes for supply in supplies if supply.reshaping}
        changed = [(supply.name, slot) for supply in before for slot in supply.reshaping]
        for supply in before:
            supply.set_shapes(supply.reshaped())
        then = _Round(jobs, fleet, may_reshape=False).served if before else served
        if then <= served:
            for supply, shapes in before.items():
                supply.set_shapes(shapes)
            break
        served = then
        jobs_by_gpu.update({place: reshaping.jobs_by_gpu[place] for place in changed})

    by_name = {supply.name: supply for supply in supplies}
    changes: dict[str, list[Change]] = {}
    for name, slot in sorted(jobs_by_gpu):
        plan = by_name[name].shapes[slot].plan_for(by_name[name].gpus[slot])
        if plan.steps:
            changes.setdefault(name, []).append(Change(plan, jobs_by_gpu[name, slot]))
    unserved = [Unserved(job, job.count - count) for (job, __), count in zip(jobs, served) if count < job.count]
    return PassPlan(changes, sum(served), unserved, by_name)


def wants_of(job: Job) -> Wants:
    """Largest first, since small slices fit into what large ones leave."""

    def size(word: str) -> int:
        name = profile_name(word)
        return (name and name.slices) or 0

    return tuple(sorted(job.slices.items(), key=lambda want: (-size(want[0]), want[0])))


def _least_wanted_first(hosts: Mapping[str, Host], jobs: Sequence[Job]) -> list[str]:
    """A job that can run anywhere should leave the other hosts to the jobs that cannot."""
    wanted: Counter[str] = Counter()
    for names in {job.hosts for job in jobs}:
        wanted.update(names)
    return sorted((name for name, host in hosts.items() if not host.node.closed), key=lambda name: (wanted[name], name))
