"""Fit each way of running the fleet to some of its jobs: which GPUs get what, and what users are told."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any, Collection, Iterable, List, Mapping, Sequence, Tuple

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.mig.goals import whole_slice
from ...module_utils._core.mig.planner import plan_gpu
from ...module_utils._core.nvidia.facts import gpu_entry
from ...module_utils._core.nvidia.model import Goal, Gpu
from ...module_utils._core.slurm.placeholder import MOST_GPUS
from .._capacity.planning import plan_fleet
from .demand import Need, Rule, Task
from .fleet import Card, Fleet, Kind, Layout, Model
from .replay import Setup, replay
from .search import Mix, Search

_Changes = Mapping[int, Card]  # By place in the layout.
_Placement = List[Tuple[Model, Mix, List[List[int]]]]  # With the GPUs of each of the mix's groups.
_SAMPLE = 15_000  # So many jobs are enough to choose between placements.


def whole_gpus(fleet: Fleet, tasks: Sequence[Task]) -> Setup:
    """A model that no job had is left as it is, since the history says nothing of it."""
    used = {kind.model for need in {task.need for task in tasks} for kind in need.had}
    return Setup(tuple(fleet.as_whole(card) if card.model in used else card for card in fleet.today), {})


def can_follow_demand(fleet: Fleet, card: Card) -> bool:
    host = fleet.hosts[card.host]
    is_allowed = host.scheduler == "kubernetes" or (host.scheduler == "slurm" and len(host.gpus) <= MOST_GPUS)
    return is_allowed and not card.fixed_because


class Fitter:
    """Whatever jobs a layout is fitted to, it can run every job of the history."""

    def __init__(self, fleet: Fleet, history: Sequence[Task]) -> None:
        self._fleet = fleet
        self._needs: dict[str, dict[Need, None]] = {name: {} for name in fleet.models}
        for task in history:
            self._needs[task.need.had[0].model][task.need] = None
        free = {card.model for card in fleet.today if not card.fixed_because}
        self._models = [model for name, model in fleet.models.items() if name in free and self._needs[name]]
        self._kept = {model.name: self._kept_whole(model) for model in self._models}

    def fixed_mix(self, tasks: Sequence[Task]) -> Setup:
        """The search knows no nodes, so a replay chooses how its mix lies on them.

        Packing leaves whole nodes to large jobs, and spreading shares out the cores. On Slurm, the types on a node
        hold each other up, so there each node may also get just one.
        """
        fleet, mixes, by_node = self._fleet, {}, {}
        for model in self._models:
            search = Search(fleet, model, self._needs[model.name], _of(model, tasks), len(self._kept[model.name]))
            mixes[model] = search.best()
            sizes = [len(own) for name, own in self._by_host(model).items() if fleet.hosts[name].scheduler == "slurm"]
            by_node[model] = (max(sizes, default=1) > 1 and search.best_by_node(max(sizes))) or mixes[model]
        has_limits = any(host.cpus or host.memory_mib for host in fleet.hosts.values())
        placements: list[_Placement] = []
        for own, is_spread in ((mixes, False), (by_node, False), (mixes, has_limits)):
            placement = [(model, mix, self._split(model, mix, is_spread)) for model, mix in own.items() if mix]
            placements += [placement] * (placement not in placements)
        setups = list(map(self._placed, placements))
        if not setups[1:]:
            return setups[0]
        return min(setups, key=lambda setup: sum(replay(tasks[-_SAMPLE:], fleet, setup).times))

    def on_demand(self, tasks: Sequence[Task], fixed: Setup) -> Setup:
        """Jobs that need a whole GPU keep their share of the GPUs. The others follow demand where they may."""
        fleet, changes, rules = self._fleet, [], {}
        for model in self._models:
            order = [at for at in self._in_order(model) if can_follow_demand(fleet, fleet.today[at])]
            rule = Rule(tuple(model.sizes), fixed.rules.get(model.name, Rule()).slowdown)
            offered = {model.whole, *model.sizes}
            asked = {need: need.asks_for(offered, {model.name: rule})[0] for need in self._needs[model.name]}
            work: Counter[bool] = Counter()
            for task in _of(model, tasks):
                kind = asked[task.need]
                work[not kind.profile] += math.ceil(task.seconds * kind.size * task.need.per_node * task.need.nodes)
            gpus = sum(card.model == model.name for card in fleet.today)
            whole = max(math.ceil(gpus * work[True] / (sum(work.values()) or 1)), model.whole in asked.values())
            rule = rule._replace(sizes=tuple(kind for kind in model.sizes if kind in asked.values()))
            if rule.sizes and (following := order[: gpus - whole]):
                rules[model.name] = rule
                own = {at: _following(fleet, fleet.today[at], rule) for at in following}
                changes.append({**self._all_whole(model), **own})
        return Setup(self._changed(changes), rules)

    def _changed(self, changes: Iterable[_Changes]) -> Layout:
        cards = {at: card for change in changes for at, card in change.items()}
        return tuple(cards.get(at, card) for at, card in enumerate(self._fleet.today))

    def _all_whole(self, model: Model) -> _Changes:
        return {at: self._fleet.as_whole(card) for at, card in enumerate(self._fleet.today) if card.model == model.name}

    def _split(self, model: Model, mix: Mix, is_spread: bool) -> list[list[int]]:
        """The GPUs of each group."""
        chosen: list[list[int]] = []
        for group in mix.groups:
            taken = {at for earlier in chosen for at in earlier}
            left = [at for at in self._in_order(model, group.slices, is_spread) if at not in taken]
            chosen.append(sorted(left[: group.gpus]))
        return chosen

    def _placed(self, placement: _Placement) -> Setup:
        fleet, changes = self._fleet, []
        for model, mix, splits in placement:
            changes.append(self._all_whole(model))
            for group, split in zip(mix.groups, splits):
                gpus = {at: (fleet.today[at].host, gpu) for at in split if (gpu := fleet.today[at].gpu)}
                planned = _plan_capacity(gpus, group.slices) if gpus else {}
                changes.append({at: fleet.with_gpu(fleet.today[at], planned.get(at, gpus[at][1])) for at in gpus})
        return Setup(self._changed(changes), {model.name: mix.rule for model, mix, __ in placement if mix.rule.sizes})

    def _in_order(self, model: Model, sizes: Collection[Kind] = (), is_spread: bool = False) -> list[int]:
        """The GPUs that may be split: first those that have the wanted slices, then those on the idlest hosts."""
        today = self._fleet.today
        hosts = sorted(self._by_host(model).values(), key=lambda own: _host_order([today[at] for at in own]))
        order = {}
        for rank, own in enumerate(hosts):
            for position, at in enumerate(sorted(own, key=lambda at: _is_busy(today[at]))):
                card = today[at]
                if not card.fixed_because and at not in self._kept[model.name]:
                    wanted = sum(kind in sizes for __, kind in card.devices)
                    slices = sum(bool(kind.profile) for __, kind in card.devices)
                    order[at] = (-wanted, -slices, position if is_spread else 0, rank, position)
        return sorted(order, key=order.__getitem__)

    def _kept_whole(self, model: Model) -> set[int]:
        """GPUs on which each job that has several can run."""
        today = self._fleet.today
        kept: set[int] = set()
        whole = [
            sorted((at for at in own if _is_whole(self._fleet.as_whole(today[at]))), key=lambda at: _rank(today, at))
            for own in self._by_host(model).values()
        ]
        whole.sort(key=lambda own: (len(own), sum(_is_whole(today[at]) for at in own)))
        for need in self._needs[model.name]:
            if need.per_node * need.nodes > 1 and not need.had[0].profile:
                kept.update(at for own in whole[-need.nodes :] for at in own[: need.per_node])
        return {at for at in kept if not today[at].fixed_because}

    def _by_host(self, model: Model) -> dict[str, list[int]]:
        hosts: dict[str, list[int]] = {}
        for at, card in enumerate(self._fleet.today):
            if card.model == model.name:
                hosts.setdefault(card.host, []).append(at)
        return hosts


def _of(model: Model, tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.need.had[0].model == model.name]


def _is_whole(card: Card) -> bool:
    return any(not kind.profile for __, kind in card.devices)


def _is_busy(card: Card) -> bool:
    return any(device["busy"] is not False for device in card.entry["devices"])


def _rank(today: Layout, at: int) -> tuple[bool, bool, int, int]:
    """Lowest for the GPU that is best left whole."""
    card = today[at]
    return not card.fixed_because, not _is_whole(card), len(card.devices) - _is_busy(card), -at


def _host_order(cards: Collection[Card]) -> tuple[int, int]:
    return -sum(not _is_whole(card) for card in cards), sum(map(_is_busy, cards))


def _plan_capacity(gpus: Mapping[int, tuple[str, Gpu]], slices: Mapping[Kind, int]) -> dict[int, Gpu]:
    """Reach the slices with the least disruption. Spare those that are busy now, if that can be done."""
    demand = {kind.profile: count for kind, count in slices.items()}

    def plan(spare: bool) -> dict[int, Gpu]:
        facts: dict[str, list[Any]] = {}
        for host, gpu in gpus.values():
            facts.setdefault(host, []).append(gpu_entry(replace(gpu, holders=()).keeping(lambda holder: spare)))
        changes = plan_fleet(facts, demand, allow_split=True).changes
        planned = {(host, plan.after.index): plan.after for host, plans in changes.items() for plan in plans}
        return {at: planned[host, gpu.index] for at, (host, gpu) in gpus.items() if (host, gpu.index) in planned}

    try:
        return plan(spare=True)
    except Invalid as error:
        if "short" not in error.details:
            raise
        return plan(spare=False)


def _following(fleet: Fleet, card: Card, rule: Rule) -> Card:
    """A GPU keeps a mix of the rule's sizes, and otherwise starts with the largest of them."""
    names, gpu = [kind.profile for kind in rule.sizes], card.gpu
    if gpu is None:
        return card
    if not card.devices or any(kind not in rule.sizes for __, kind in card.devices):
        largest = next(profile for profile in gpu.profiles if profile.name == names[-1])
        goal = Goal("its first mix", enabled=True, choices=((whole_slice(largest),) * largest.total,))
        gpu = plan_gpu(gpu.keeping(lambda holder: False), goal).after
    return fleet.with_gpu(card, gpu, names)
