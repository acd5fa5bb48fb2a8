"""What users should ask for under a layout, in their scheduler's words."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple, Sequence

from .demand import HEADROOM, Task
from .fleet import Fleet, Host, Kind, offered_kinds
from .replay import Setup


class Request(NamedTuple):
    kind: Kind
    text: str
    jobs: int
    most_memory_mib: int | None  # Both are None for the device that takes every other job.
    most_utilization: int | None


def requests(fleet: Fleet, setup: Setup, tasks: Sequence[Task]) -> list[Request]:
    """By model, smallest first. A job takes the first that it is within."""
    offered = offered_kinds(fleet, setup.layout)
    jobs: Counter[Kind] = Counter()
    for need, count in Counter(task.need for task in tasks).items():
        jobs.update(dict.fromkeys(need.asks_for(offered, setup.rules)[:1], count))
    found = []
    for name, rule in setup.rules.items():
        for kind in rule.sizes:
            limits = math.floor(kind.memory_mib / HEADROOM), rule.most_utilization(kind)
            found.append(Request(kind, request_text(fleet, kind), jobs[kind], *limits))
        if (whole := fleet.models[name].whole) in offered:
            found.append(Request(whole, request_text(fleet, whole), jobs[whole], None, None))
    return found


class LostRequest(NamedTuple):
    """What jobs ask for today, and a layout no longer offers."""

    text: str
    jobs: int
    instead: list[str]


def lost_requests(fleet: Fleet, setup: Setup, tasks: Sequence[Task]) -> list[LostRequest]:
    today, offered = offered_kinds(fleet, fleet.today), offered_kinds(fleet, setup.layout)
    texts = {kind: request_text(fleet, kind) for kind in today | offered}
    jobs: Counter[str] = Counter()
    instead: dict[str, set[Kind]] = {}
    for need, count in Counter(task.need for task in tasks).items():
        had = next((kind for kind in need.had if kind in today), None)
        if had and offered.isdisjoint(need.had):
            new = need.asks_for(offered, setup.rules)
            if new and texts[new[0]] != texts[had]:
                jobs[texts[had]] += count
                instead.setdefault(texts[had], set()).add(new[0])
    return [
        LostRequest(text, count, list(dict.fromkeys(texts[kind] for kind in sorted(instead[text]))))
        for text, count in sorted(jobs.items())
    ]


def request_text(fleet: Fleet, kind: Kind) -> str:
    card = next(card for card in fleet.today if card.model == kind.model)
    host = fleet.hosts[card.host]
    if host.scheduler == "kubernetes":
        return f"nvidia.com/mig-{kind.profile}: 1" if kind.profile else "nvidia.com/gpu: 1"
    # A site whose GPUs have no type must give them one before it can have slices.
    name = host.slurm_type(card.entry, kind.profile) or Host(host.gpus).slurm_type(card.entry, kind.profile)
    return f"--gres=gpu:{name}:1"
