"""From a fleet's facts and a demand to the layouts that meet it."""

from __future__ import annotations

import gc
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.gpus.selection import Selection
from ...module_utils._core.holders.claim import Claim
from ...module_utils._core.holders.protection import protections
from ...module_utils._core.mig.layout import describe_layout
from ...module_utils._core.mig.planner import Plan
from ...module_utils._core.mig.steps import DESTROY_INSTANCE
from ...module_utils._core.nvidia.facts import from_facts
from ...module_utils._core.nvidia.model import Gpu, Profile
from ...module_utils._core.nvidia.names import ProfileName
from .._fleet_facts import Entry, Fleet, gpus_by_host, reading_facts_of
from .choice import Choice, fewest_new
from .moves import Board, Effect, Kind, Move
from .protection import Protection
from .request import parse_demand, parse_splitting

SEARCH_SECONDS = 120
UNPROVEN = (
    f"The search stopped after {SEARCH_SECONDS} seconds. The layouts meet the demand and spare what is busy, "
    "but others may disturb less."
)

_UNREAD = "GPUs whose use or contents could not be read, or that share a host with such a GPU"
_HELD = "GPUs that are busy or protected as a whole"
_VIRTUAL = "vGPUs, which are partitioned on their hypervisor"
_KEPT_WHOLE = "idle whole GPUs that `mig_allow_split` does not cover"
_UNLISTED = "whole GPUs whose driver lists no profiles while MIG is off (turn it on for one of each model)"


@dataclass(frozen=True)
class FleetPlan:
    layouts: dict[str, list[dict[str, Any]]]
    changes: dict[str, list[Plan]]
    is_proven: bool

    @property
    def destroyed(self) -> int:
        steps = (step for plans in self.changes.values() for plan in plans for step in plan.steps)
        return sum(step.action == DESTROY_INSTANCE for step in steps)


class Candidate(NamedTuple):
    gpu: Gpu
    board: Board
    obstacle: str | None  # Why the GPU must stay as it is.
    moves: Mapping[Effect, Move]


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Pause the garbage collector. Planning makes no cycles, and a search for them adds a third to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@without_cycle_collection()
def plan_fleet(fleet: Any, demand: Any, allow_split: Any = False, protect: Any = None) -> FleetPlan:
    """Raise Invalid, with `short` and `fits` by profile, if the demand cannot be met."""
    counts = {name: count for name, count in parse_demand(demand).items() if count}
    facts = gpus_by_host(fleet)
    hosts = _candidates(facts, list(counts), parse_splitting(allow_split, facts), protections(protect))
    everywhere = [candidate for candidates in hosts.values() for candidate in candidates]
    supply: Counter[Kind] = Counter()
    for gpu, board, _obstacle, _moves in everywhere:
        supply.update(dict(zip(board.kinds, board.supply(gpu.instances))))
    if not counts:
        return FleetPlan({}, {}, is_proven=True)

    offers = [[tuple(sorted(candidate.moves)) for candidate in candidates] for candidates in hosts.values()]
    choice = Choice(offers, supply, list(counts.values()), SEARCH_SECONDS)
    if any(choice.short):
        raise _shortfall(counts, choice, supply, everywhere)
    chosen = [
        (host, candidate, effect)
        for (host, candidates), effects in zip(hosts.items(), choice.least_disruptive())
        for candidate, effect in zip(candidates, effects)
        if effect is not None
    ]
    changes: dict[str, list[Plan]] = {}
    for host, plan in _plans(chosen, supply, list(counts.values())):
        changes.setdefault(host, []).append(plan)
    return FleetPlan({host: _layout(plans) for host, plans in changes.items()}, changes, choice.is_proven)


def _candidates(
    fleet: Fleet, demand: Sequence[ProfileName], splittable: Mapping[str, Selection], protected: Sequence[Claim]
) -> dict[str, list[Candidate]]:
    read = {host: read_gpus(host, fleet[host]) for host in sorted(fleet)}
    listed = {_model(gpu): gpu.profiles for gpus in read.values() for gpu, _is_known in gpus if gpu.profiles}
    boards: dict[tuple[Profile, ...], Board] = {}
    protection = Protection(protected)
    hosts: dict[str, list[Candidate]] = {host: [] for host in read}
    for host, gpus in read.items():
        for gpu, is_known in gpus:
            if protected or gpu.names:
                gpu = protection.applied(gpu)
            if not gpu.profiles:
                gpu = replace(gpu, profiles=listed.get(_model(gpu), ()))
            board = boards.get(gpu.profiles) or boards.setdefault(gpu.profiles, Board(gpu, demand))
            obstacle = _obstacle(gpu, splittable[host]) if is_known else _UNREAD
            hosts[host].append(Candidate(gpu, board, obstacle, {} if obstacle else board.moves(gpu)))
    return hosts


def read_gpus(host: str, entries: Sequence[Entry]) -> list[tuple[Gpu, bool]]:
    """Give each MIG GPU, and whether enough is known to change it. Nothing is changed beside an unread GPU."""
    with reading_facts_of(host):
        capable = [entry for entry in entries if entry["mig"]["supported"] and not entry.get("excluded")]
        is_described = all(entry["devices"] is not None for entry in capable)
        return [
            (from_facts(entry), is_described and all(device["busy"] is not None for device in entry["devices"]))
            for entry in capable
        ]


def _model(gpu: Gpu) -> tuple[object, ...]:
    return gpu.name, gpu.pci_id, gpu.pci_subsystem_id, gpu.memory_mib


def _obstacle(gpu: Gpu, splittable: Selection) -> str | None:
    if gpu.is_vgpu:
        return _VIRTUAL
    if gpu.holders:
        return _HELD
    if not gpu.enabled and not splittable.pick([gpu], optional=True):
        return _KEPT_WHOLE
    return None if gpu.profiles else _UNLISTED


def _plans(
    chosen: Sequence[tuple[str, Candidate, Effect]], supply: Mapping[Kind, int], demand: Sequence[int]
) -> Iterator[tuple[str, Plan]]:
    """Plan each chosen move. It could fill its GPU, but creates only what the demand needs."""
    surviving = Counter(supply)
    possible: Counter[Kind] = Counter()
    for _host, candidate, effect in chosen:
        created = dict(zip(candidate.board.kinds, candidate.moves[effect].create))
        possible.update(created)
        surviving.update(dict(effect.gains))
        surviving.subtract(created)
    needed = fewest_new(surviving, possible, demand)
    for host, (gpu, board, _obstacle, moves), effect in chosen:
        create = tuple(min(count, needed[kind]) for kind, count in zip(board.kinds, moves[effect].create))
        for kind, count in zip(board.kinds, create):
            needed[kind] -= count
        if any(create) or moves[effect].refill:
            yield host, board.plan(gpu, moves[effect]._replace(create=create))


def _layout(plans: Sequence[Plan]) -> list[dict[str, Any]]:
    """Describe only the GPUs that change, with their positions, so that applying it does exactly what was planned."""
    return describe_layout([plan.after for plan in plans])


def _shortfall(
    demand: Mapping[ProfileName, int], choice: Choice, supply: Mapping[Kind, int], candidates: Sequence[Candidate]
) -> Invalid:
    short = {name.text: count for name, count in zip(demand, choice.short) if count}
    fits = {name.text: count - lacking for (name, count), lacking in zip(demand.items(), choice.short)}
    sentences = [
        f"The demand cannot be met: {', '.join(f'{name} is short by {count}' for name, count in short.items())}."
        if choice.is_proven
        else f"No way to meet the demand was found in {SEARCH_SECONDS} seconds.",
        f"This much would fit: {{{', '.join(f'{name}: {count}' for name, count in fits.items())}}}.",
    ]
    for line, name in enumerate(demand):
        if not any(line in kind for kind in supply):
            profiles = {profile.name for candidate in candidates for profile in candidate.gpu.profiles}
            sentences.append(
                f"No GPU offers {name.text}; the fleet's profiles: {', '.join(sorted(profiles)) or 'none'}."
            )
        elif name.text in short and (most := _most_alone(line, supply, candidates)) > fits[name.text]:
            sentences.append(f"Asked for alone, {most} x {name.text} would fit.")
    obstacles = Counter(candidate.obstacle for candidate in candidates if candidate.obstacle)
    obstacles["instances that are busy or protected"] = sum(
        bool(instance.all_holders) for candidate in candidates for instance in candidate.gpu.instances
    )
    if +obstacles:
        sentences.append(f"Left as they are: {'; '.join(f'{what}: {count}' for what, count in (+obstacles).items())}.")
    return Invalid(" ".join(sentences), short=short, fits=fits)


def _most_alone(line: int, supply: Mapping[Kind, int], candidates: Sequence[Candidate]) -> int:
    best_gains = (
        max([0, *(gain for effect in candidate.moves for kind, gain in effect.gains if line in kind)])
        for candidate in candidates
    )
    return sum(count for kind, count in supply.items() if line in kind) + sum(best_gains)
