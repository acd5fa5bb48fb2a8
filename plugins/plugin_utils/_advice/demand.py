"""What each job needs of a device, and which one it asks for under a layout."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from typing import AbstractSet, Mapping, NamedTuple, Sequence

from .fleet import Fleet, Kind
from .jobs import Job

HEADROOM = 1.1  # A peak is only the highest sample.
MOST_SLOWDOWN = 2.0  # A job that could take longer than this on a device does not fit it.


class Rule(NamedTuple):
    """What users are told: take the smallest of these sizes that holds the job, and slows it no more than this."""

    sizes: tuple[Kind, ...] = ()
    slowdown: float = MOST_SLOWDOWN

    def most_utilization(self, kind: Kind) -> int:
        """In percent of a whole GPU."""
        limit = (self.slowdown - 1) / (1 / kind.compute - 1) if kind.compute < 1 else 1
        return min(100, math.floor(100 * limit + 1e-6))


Rules = Mapping[str, Rule]  # By model.


@dataclass(frozen=True, eq=False)
class Need:
    """What jobs that would choose alike have in common."""

    had: tuple[Kind, ...]  # The devices that the job may have had. The first is on the model that it is counted for.
    per_node: int
    nodes: int
    memory_mib: float | None  # With headroom. Both are None if its use is not known, or if it has several GPUs.
    busy: float | None  # The share of its time.

    def slowdown(self, kind: Kind) -> float:
        """At worst, its busy time grows as the compute shrinks. No device is taken to make a job faster."""
        return max(1.0, 1 + (self.busy or 0) * (self.had[0].compute / kind.compute - 1))

    def fits(self, kind: Kind, slowdown: float = MOST_SLOWDOWN) -> bool:
        had = self.had[0]
        if had.profile and kind.compute >= had.compute and kind.memory_mib >= had.memory_mib:
            return True
        if self.memory_mib is None:
            return False
        return self.memory_mib <= kind.memory_mib and self.slowdown(kind) <= slowdown + 1e-9

    def asks_for(self, offered: AbstractSet[Kind], rules: Rules) -> tuple[Kind, ...]:
        """The kinds of which any will do. Schedulers give a job the type that it names, and never a larger one."""
        models = [kind.model for kind in self.had]
        rule = rules.get(models[0], Rule())
        chosen = next((kind for kind in rule.sizes if kind in offered and self.fits(kind, rule.slowdown)), None)
        if chosen is None:
            kept = tuple(kind for kind in self.had if kind in offered)
            if kept:
                return kept
            others = sorted(kind for kind in offered if kind.model in models)
            fitting = [kind for kind in others if self.fits(kind) or self._can_do_with_all_of(kind)]
            chosen = next(iter(fitting or [kind for kind in reversed(others) if self.fits(kind, math.inf)]), None)
        if chosen is None:
            return ()
        namesakes = (kind for kind in offered if kind.profile == chosen.profile and kind.model in models)
        return tuple(dict.fromkeys([chosen, *sorted(namesakes)]))

    def _can_do_with_all_of(self, kind: Kind) -> bool:
        """A slice that fills its GPU stands for a whole one, but cannot work with others."""
        return kind.compute == 1 and (not kind.profile or self.per_node * self.nodes == 1)


class Task(NamedTuple):
    """A job in a replay."""

    submit: float
    seconds: float
    need: Need
    cpus: float  # On each of its nodes, as is the memory.
    memory_mib: float
    job: Job


def is_known(job: Job) -> bool:
    return job.gpu_memory_mib is not None and job.gpu_utilization is not None


def tasks_of(jobs: Sequence[Job], fleet: Fleet) -> list[Task]:
    """Leave out the jobs that had a device which no GPU of the fleet could be."""
    needs = _Needs(fleet)
    tasks = []
    for job in jobs:
        need = needs.of(job)
        if need is not None:
            cpus, memory = (job.cpus or 0) / need.nodes, (job.memory_mib or 0) / need.nodes
            # Whole numbers, so that what is taken from a node and given back adds up exactly.
            tasks.append(Task(job.submit, job.seconds, need, math.ceil(cpus), math.ceil(memory), job))
    return tasks


def smaller_device(need: Need, fleet: Fleet) -> Kind | None:
    """The smallest slice that the job would have fitted, if that is smaller than what it had."""
    had = need.had[0]
    return next((kind for kind in fleet.models[had.model].sizes if kind.size < had.size and need.fits(kind)), None)


class _Needs:
    """Rounds each job's use up to where it makes a difference, which leaves few distinct needs."""

    def __init__(self, fleet: Fleet) -> None:
        self._kinds = sorted(kind for model in fleet.models.values() for kind in model.kinds.values())
        self._memories = [*sorted({kind.memory_mib for kind in self._kinds}), math.inf]
        self._gpus = Counter(card.model for card in fleet.today)
        self._largest_node: Counter[str] = Counter()
        for (model, __), count in Counter((card.model, card.host) for card in fleet.today).items():
            self._largest_node[model] = max(count, self._largest_node[model])
        self._choices: dict[object, list[Need]] = {}
        self._counted: Counter[str] = Counter()

    def of(self, job: Job) -> Need | None:
        peak, memory, busy = job.gpu_memory_mib or 0, None, None
        if job.gpus == 1 and is_known(job):
            memory = self._memories[bisect_left(self._memories, peak * HEADROOM)]
            busy = math.ceil(job.gpu_utilization or 0) / 100
        least = self._memories[bisect_left(self._memories, peak)]
        key = (job.model, job.profile, job.gpus, job.nodes, least, memory, busy)
        if key not in self._choices:
            self._choices[key] = self._choices_for(job, least, memory, busy)
        choices = self._choices[key]
        if not choices:
            return None
        # Jobs that could have had any of several models are shared out by the numbers of GPUs.
        need = min(choices, key=self._jobs_per_gpu) if choices[1:] else choices[0]
        self._counted[need.had[0].model] += 1
        return need

    def _jobs_per_gpu(self, need: Need) -> float:
        return self._counted[need.had[0].model] / self._gpus[need.had[0].model]

    def _choices_for(self, job: Job, least: float, memory: float | None, busy: float | None) -> list[Need]:
        had = [kind for kind in self._kinds if kind.profile == job.profile and job.model in ("", kind.model)]
        if not job.model:
            had = [kind for kind in had if kind.memory_mib >= least or not kind.memory_mib]
        choices = []
        for kind in had:
            largest = job.gpus if kind.profile else self._largest_node[kind.model]
            nodes = min(job.gpus, max(job.nodes, math.ceil(job.gpus / largest)))
            choices.append(Need(tuple(dict.fromkeys([kind, *had])), math.ceil(job.gpus / nodes), nodes, memory, busy))
        # A job on several GPUs is counted for a model that has enough of them, on as few nodes as can be.
        roomy = [need for need in choices if self._gpus[need.had[0].model] >= job.gpus] or choices
        return [need for need in roomy if need.nodes == min(other.nodes for other in roomy)]
