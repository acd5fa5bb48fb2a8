"""Find the fixed mix of one model's GPUs that serves some jobs best.

Each kind of device is a queue of its own, so the waits for each kind and count are worked out once, without nodes.
That only proposes a mix. Every figure that is shown comes from the replay.
"""

from __future__ import annotations

import math
from array import array
from collections import Counter
from dataclasses import replace
from heapq import heappop, heappush, heapreplace
from itertools import combinations, permutations
from typing import Callable, Collection, Iterator, Mapping, NamedTuple, Sequence

from ...module_utils._core.nvidia.names import parse_profile
from .._capacity.moves import Board
from .demand import MOST_SLOWDOWN, Need, Rule, Task
from .fleet import Card, Fleet, Kind, Model, device_counts

MOST_SIZES = 3
SLOWDOWNS = (1.25, 1.5, MOST_SLOWDOWN)
# Each size is more for users to learn, and a change is work, so each must save this share of the time.
_PRICE_OF_A_SIZE, _PRICE_OF_A_CHANGE = 0.02, 0.05
# How many jobs may pass through queues while the likeliest rules are refined. A count gives the same result everywhere.
_EFFORT = 4_000_000
_LIKELIEST = 6  # So many rules with several sizes are also tried node by node.
_SLACK = 1.1  # Waits are worked out for more load than there was, or a queue would be fitted to the brim.
_UNSERVED = 1e30


class Group(NamedTuple):
    gpus: int  # How many of those that may change.
    slices: Mapping[Kind, int]  # On them all.


class Mix(NamedTuple):
    rule: Rule
    groups: Sequence[Group]  # The other GPUs are whole.


class _Queue:
    """The jobs that ask for one kind, served strictly in order."""

    def __init__(self, kind: Kind, needs: Collection[Need], tasks: Sequence[Task]) -> None:
        slowdowns = {need: need.slowdown(kind) for need in needs}
        own = [task for task in tasks if task.need in slowdowns]
        self._submits = array("d", [task.submit for task in own])
        self._seconds = array("d", [task.seconds * slowdowns[task.need] for task in own])
        self._devices = array("I", [task.need.per_node * task.need.nodes for task in own])
        self.least = max(need.per_node * need.nodes for need in needs)
        self.running = sum(self._seconds)
        self.work = sum(seconds * count for seconds, count in zip(self._seconds, self._devices))
        self._load = self.work / ((tasks[-1].submit - tasks[0].submit + 1) if tasks else 1)
        # The cores and the host memory that go with a busy device.
        self.beside = [
            sum(task.cpus * task.need.nodes * seconds for task, seconds in zip(own, self._seconds)) / (self.work or 1),
            sum(task.memory_mib * task.need.nodes * took for task, took in zip(own, self._seconds)) / (self.work or 1),
        ]
        self._seconds = array("d", [seconds * _SLACK for seconds in self._seconds])
        self._waits: dict[int, float] = {}
        self._enough = math.inf

    @property
    def effort(self) -> int:
        return len(self._waits) * len(self._submits)

    def crowding(self, count: int) -> float:
        """A stand-in for the wait that costs nothing to work out."""
        return self._load * (self._load / count) ** 3

    def wait(self, count: int) -> float:
        if count >= self._enough:
            return 0.0
        if count not in self._waits:
            self._waits[count] = self._total_wait(count)
            self._enough = self._enough if self._waits[count] else count
        return self._waits[count]

    def _total_wait(self, count: int) -> float:
        free, total = [-math.inf] * count, 0.0
        for start, seconds, devices in zip(self._submits, self._seconds, self._devices):
            if devices > 1:
                begin = max(start, [heappop(free) for __ in range(devices)][-1])
                total += begin - start
                for __ in range(devices):
                    heappush(free, begin + seconds)
            elif (begin := free[0]) > start:
                total += begin - start
                heapreplace(free, begin + seconds)
            else:
                heapreplace(free, start + seconds)
        return total


_Queues = Mapping[Kind, _Queue]
_Measure = Callable[[_Queue, int], float]


class _Candidate(NamedTuple):
    cost: float
    rule: Rule
    queues: _Queues
    fillings: Sequence[Mapping[Kind, int]]  # The ways to fill one GPU. The first leaves it whole.
    gpus: Sequence[int]  # How many have each.
    unit: int = 1  # So many change their filling together.


class Search:
    def __init__(self, fleet: Fleet, model: Model, needs: Collection[Need], tasks: Sequence[Task], kept: int) -> None:
        """The mix has a device for each of `needs`, even if none of the `tasks` has it. `kept` GPUs stay whole."""
        self._model, self._tasks, self._kept = model, tasks, kept
        alike: dict[object, list[Need]] = {}
        for need in needs:
            fits = (need.fits(kind, slowdown) for kind in model.kinds.values() for slowdown in SLOWDOWNS)
            alike.setdefault((need.had, need.per_node, need.nodes, need.memory_mib, *fits), []).append(need)
        self._needs = {group[0]: group for group in alike.values()}  # One stands for those that choose as it does.
        self._cards = [card for card in fleet.today if card.model == model.name]
        self._free = [card for card in self._cards if not card.fixed_because]
        self._fixed = device_counts(card for card in self._cards if card.fixed_because)
        self._is_whole_today = not any(kind.profile for kind in device_counts(self._free))
        self._resources = _resources(fleet, self._cards)
        self._queues: dict[tuple[Kind, frozenset[Need]], _Queue] = {}
        self._ranked = sorted(self._candidates(), key=_cost_of)

    def best(self) -> Mix | None:
        """None if the GPUs do about as well as they are."""
        best = self._refined(self._ranked)
        if best.cost >= min(_UNSERVED, self._cost_today() * (1 - _PRICE_OF_A_CHANGE)):
            return None
        return Mix(best.rule, [Group(sum(best.gpus[1:]), _devices(best.fillings[1:], best.gpus[1:]))])

    def best_by_node(self, gpus_a_node: int) -> Mix | None:
        """The best in which each node has one kind of device. None if there is none with slices."""
        candidates = []
        for rank, candidate in enumerate(self._ranked):
            rule, queues = candidate.rule, candidate.queues
            if rule.sizes and (rank < _LIKELIEST or not rule.sizes[1:]):
                fillings = [self._fillings([kind])[0] for kind in rule.sizes]
                candidates.append(self._started(rule, queues, fillings, gpus_a_node))
        best = self._refined(sorted(candidates, key=_cost_of)) if candidates else None
        if best is None or best.cost >= min(_UNSERVED, self._cost_today() if self._is_whole_today else math.inf):
            return None
        pairs = zip(best.fillings[1:], best.gpus[1:])
        return Mix(best.rule, [Group(gpus, _devices([filling], [gpus])) for filling, gpus in pairs])

    def _refined(self, candidates: Sequence[_Candidate]) -> _Candidate:
        best, limit = candidates[0], self._effort() + _EFFORT // candidates[0].unit
        for candidate in candidates:
            if self._effort() < limit and self._cost(candidate.rule, candidate.queues, None) < best.cost:
                gpus = self._descend(candidate, _Queue.wait, step=len(self._free) // 32)
                best = min(best, self._priced(candidate, gpus), key=_cost_of)
        return best

    def _started(
        self, rule: Rule, queues: _Queues, fillings: Sequence[Mapping[Kind, int]], unit: int = 1
    ) -> _Candidate:
        gpus = [len(self._free)] + [0] * len(fillings)
        whole = _Candidate(0, rule, queues, [{self._model.whole: 1}, *fillings], gpus, unit)
        return self._priced(whole, self._descend(whole, _Queue.crowding, step=len(self._free) // 2))

    def _candidates(self) -> Iterator[_Candidate]:
        smaller = [kind for kind in self._model.sizes if kind.compute < 1]
        for count in range(MOST_SIZES + 1):
            for sizes in combinations(smaller, count):
                fillings = self._fillings(sizes)
                seen: list[_Queues] = []
                for rule in (Rule(sizes, slowdown) for slowdown in SLOWDOWNS):
                    queues = self._queues_under({self._model.whole, *sizes, *self._fixed}, rule)
                    if queues not in seen and all(kind in queues and queues[kind].work for kind in sizes):
                        seen.append(queues)
                        yield self._started(rule, queues, fillings)

    def _fillings(self, sizes: Sequence[Kind]) -> list[dict[Kind, int]]:
        gpu = self._free[0].gpu
        if not sizes or gpu is None:
            return []
        board = Board(gpu, [parse_profile(kind.profile) for kind in sizes])
        empty = board.removals(replace(gpu, instances=()))[0]
        return [dict(zip(sizes, counts)) for counts in board.room_after(empty)]

    def _queues_under(self, offered: set[Kind], rule: Rule) -> _Queues:
        by_kind: dict[Kind, set[Need]] = {}
        for need in self._needs:
            kinds = need.asks_for(offered, {self._model.name: rule})
            by_kind.setdefault(kinds[0] if kinds else self._model.whole, set()).add(need)
        keys = [(kind, frozenset(needs)) for kind, needs in by_kind.items()]
        for kind, needs in keys:
            if (kind, needs) not in self._queues:
                self._queues[kind, needs] = _Queue(
                    kind, [one for need in needs for one in self._needs[need]], self._tasks
                )
        return {key[0]: self._queues[key] for key in keys}

    def _descend(self, candidate: _Candidate, measure: _Measure, step: int) -> Sequence[int]:
        """Give `step` GPUs another filling for as long as that helps, and then half as many."""

        def cost(gpus: Sequence[int]) -> float:
            return self._waits(candidate.queues, _devices(candidate.fillings, gpus, self._fixed), measure)

        gpus, units = list(candidate.gpus), max(step // candidate.unit, 1)
        lowest = cost(gpus)
        while units:
            step, has_moved = units * candidate.unit, False
            for source, target in permutations(range(len(gpus)), 2):
                if gpus[source] - step >= (0 if source else self._kept):
                    moved = list(gpus)
                    moved[source], moved[target] = gpus[source] - step, gpus[target] + step
                    if (found := cost(moved)) < lowest:
                        gpus, lowest, has_moved = moved, found, True
            units = units if has_moved else units // 2
        return gpus

    def _priced(self, candidate: _Candidate, gpus: Sequence[int]) -> _Candidate:
        counts = _devices(candidate.fillings, gpus, self._fixed)
        return candidate._replace(cost=self._cost(candidate.rule, candidate.queues, counts), gpus=gpus)

    def _cost(self, rule: Rule, queues: _Queues, counts: Mapping[Kind, int] | None) -> float:
        """The jobs' total time from submission to end. Without counts, it is the least that any could give."""
        waits = 0 if counts is None else self._waits(queues, counts, _Queue.wait)
        return (waits + sum(queue.running for queue in queues.values())) * (1 + _PRICE_OF_A_SIZE * len(rule.sizes))

    def _cost_today(self) -> float:
        if any(card.on_demand for card in self._cards):
            return math.inf
        counts = device_counts(self._cards)
        return self._cost(Rule(), self._queues_under(set(counts), Rule()), counts)

    def _waits(self, queues: _Queues, counts: Mapping[Kind, int], measure: _Measure) -> float:
        lacking = sum(max(0, queue.least - counts.get(kind, 0)) for kind, queue in queues.items())
        if lacking:
            return lacking * _UNSERVED
        usable = self._usable_share(queues, counts)
        return sum(
            measure(queue, max(queue.least, round(counts[kind] * usable)) if kind.profile else counts[kind])
            for kind, queue in queues.items()
        )

    def _usable_share(self, queues: _Queues, counts: Mapping[Kind, int]) -> float:
        """How many of the slices can be busy at once, with the cores and memory that the whole GPUs leave."""
        share, whole = 1.0, self._model.whole
        for at, total in enumerate(self._resources):
            wanted = sum(counts[kind] * queue.beside[at] for kind, queue in queues.items() if kind.profile)
            if wanted and total < math.inf:
                each = min(queues[whole].beside[at], total / len(self._cards)) if whole in queues else 0
                share = min(share, (total - each * counts.get(whole, 0)) / wanted)
        return share

    def _effort(self) -> int:
        return sum(queue.effort for queue in self._queues.values())


def _cost_of(candidate: _Candidate) -> float:
    return candidate.cost


def _devices(
    fillings: Sequence[Mapping[Kind, int]], gpus: Sequence[int], others: Mapping[Kind, int] | None = None
) -> dict[Kind, int]:
    counts = dict(others or {})
    for filling, count in zip(fillings, gpus):
        for kind, each in filling.items() if count else ():
            counts[kind] = counts.get(kind, 0) + each * count
    return counts


def _resources(fleet: Fleet, cards: Sequence[Card]) -> tuple[float, float]:
    """The cores and the host memory that fall to these GPUs."""
    sharing = Counter(card.host for card in fleet.today)
    return (
        sum((fleet.hosts[card.host].cpus or math.inf) / sharing[card.host] for card in cards),
        sum((fleet.hosts[card.host].memory_mib or math.inf) / sharing[card.host] for card in cards),
    )
