"""Find the least disruptive way from a GPU's state to its goal. Nothing here touches a host."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Iterable, Iterator, Mapping, Sequence

from ..base.errors import Busy, Invalid
from ..base.holder import Holder, Kind, named
from ..nvidia.model import Compute, Goal, Gpu, Instance, Want
from .fitting import (
    addable,
    arrangements,
    choose_compute_profile,
    compute_profiles,
    largest_creatable,
    place_compute,
    shortage,
    span,
)
from .naming import contested, moved_names, with_wanted_names
from .steps import CANCEL, CREATE_COMPUTE, DESTROY_COMPUTE, DESTROY_INSTANCE, DISABLE, Step, steps_between


@dataclass(frozen=True)
class Plan:
    before: Gpu
    after: Gpu
    steps: tuple[Step, ...]
    provisional: bool = False  # The driver can confirm it only once the work has begun.

    @property
    def renames(self) -> bool:
        return self.before.names != self.after.names


def plan_host(gpus: Sequence[Gpu], goals: Mapping[int, Goal]) -> tuple[list[Plan], dict[int, Busy]]:
    """Plan each GPU that has a goal. Invalid goals raise; busy GPUs are returned apart, by index."""
    plans, busy = [], {}
    for gpu in gpus:
        if gpu.index in goals:
            try:
                plans.append(plan_gpu(gpu, goals[gpu.index]))
            except Busy as error:
                busy[gpu.index] = error
    for owner, instance, taker in contested(gpus, [plan.after for plan in plans]):
        refusal = Busy(
            f"{taker.label} cannot take the name {instance.name} from {instance.label} of {owner.label}, which is held "
            f"by {named(instance.all_holders)}. Wait until it is free."
        )
        busy.update({gpu.index: refusal for gpu in (owner, taker) if gpu.index in goals})
    for index, refusal in list(busy.items()):
        # Or a name that is to move there would be on no slice meanwhile.
        givers = (plan.before for plan in plans if not plan.before.names.keys().isdisjoint(goals[index].names or ()))
        busy.update({gpu.index: refusal for gpu in givers if gpu.index not in busy})
    return [plan for plan in plans if plan.before.index not in busy], busy


def plan_gpu(gpu: Gpu, goal: Goal) -> Plan:
    if goal.enabled is None:
        after = gpu
    else:
        instances = gpu.instances if goal.enabled else ()
        after = replace(gpu, enabled=goal.enabled, pending=goal.enabled, instances=instances)
    if goal.choices is not None:
        after = replace(after, instances=_best_instances(gpu, goal))

    # A pending mode that the request says nothing about is not ours to cancel or to force.
    start = replace(gpu, pending=gpu.enabled) if goal.enabled is None else gpu
    steps = steps_between(start, replace(after, pending=after.enabled))
    _refuse_harm(gpu, goal, steps)
    return Plan(gpu, after, steps, goal.unresolved or any(map(_is_unconfirmed, steps)))


def _refuse_harm(gpu: Gpu, goal: Goal, steps: Sequence[Step]) -> None:
    actions = {step.action for step in steps} - {CANCEL}
    if not actions:
        return
    if gpu.is_vgpu and actions - {CREATE_COMPUTE, DESTROY_COMPUTE}:
        raise Invalid(f"{gpu.label} is a vGPU, so this guest cannot reach {goal.asked}. Partition it on its host.")
    if gpu.holders or (DISABLE in actions and gpu.all_holders):
        raise _busy(gpu, goal)
    if goal.force:
        return
    if {DISABLE, DESTROY_INSTANCE} <= actions:
        removed = ", ".join(instance.label for instance in gpu.instances)
        raise Invalid(f"{gpu.label}: disabling MIG would destroy {removed}. Remove them first, or set `force: true`.")
    filled = {step.instance.label: None for step in steps if step.action == DESTROY_COMPUTE and step.instance}
    if filled:
        raise Invalid(
            f"{gpu.label}: reaching {goal.asked} would destroy the compute instances in {', '.join(filled)}. "
            "Remove them first, or set `force: true`."
        )


def _is_unconfirmed(step: Step) -> bool:
    """Every instance takes a full-size compute instance. For anything else the driver must have listed a place."""
    if step.action != CREATE_COMPUTE or step.instance is None or step.compute is None:
        return False
    is_plain = step.compute.slices == step.instance.profile.slices
    is_listed = all(profile.id is not None for profile in step.instance.compute_profiles)
    return step.compute.start is None and not (is_plain and (is_listed or step.compute.profile_id is None))


def _best_instances(gpu: Gpu, goal: Goal) -> tuple[Instance, ...]:
    best = min(_improving_outcomes(gpu, goal), key=lambda outcome: outcome[0], default=None)
    if best is not None:
        return tuple(sorted(best[1], key=lambda instance: instance.start))
    if gpu.all_holders and any(_improving_outcomes(without_holders(gpu), goal)):
        raise _busy(gpu, goal)
    raise Invalid(f"{gpu.label} cannot hold {goal.asked}: {_why_not(gpu, (goal.choices or ((),))[0])}.")


def _improving_outcomes(gpu: Gpu, goal: Goal) -> Iterator[tuple[tuple[int, ...], list[Instance]]]:
    """Yield reachable sets of instances, each with a lower cost than the one before; the last is the plan."""
    present = {instance.place: instance for instance in gpu.instances}
    busy = {place for place, instance in present.items() if instance.all_holders}
    compute_now = sum(len(instance.compute) for instance in gpu.instances)
    lowest: tuple[int, ...] = (len(present) + 1,)

    for wants in goal.choices or ():
        candidates = addable(gpu.profiles, [want.profile for want in wants])
        # Most arrangements share their parts, so each is worked out once.
        realised: dict[tuple[int, int], Instance | None] = {}
        for arrangement in arrangements(gpu.profiles, wants) if wants else [()]:
            lost = present.keys() - {(want.profile.id, start) for want, start in arrangement}
            if len(lost) > lowest[0] or not busy.isdisjoint(lost):
                continue
            moved = 0 if goal.names is None else moved_names(gpu, goal.names, arrangement)
            if moved is None:
                continue
            slices, memory = largest_creatable(
                candidates, sum(span(start, want.profile.size) for want, start in arrangement)
            )
            # Fitting compute instances is the dear part, so first see whether it could pay off at all.
            compute_lost = sum(len(present[place].compute) for place in lost)
            if (len(lost), compute_lost, moved, -slices, -memory) >= lowest:
                continue
            for want, start in arrangement:
                if (id(want), start) not in realised:
                    realised[id(want), start] = _realise(gpu, want, start, present.get((want.profile.id, start)))
            instances = [instance for want, start in arrangement if (instance := realised[id(want), start])]
            compute_kept = sum(part.id is not None for instance in instances for part in instance.compute)
            cost = (len(lost), compute_now - compute_kept, moved, -slices, -memory)
            if len(instances) == len(arrangement) and cost < lowest:
                lowest = cost
                yield cost, instances if goal.names is None else with_wanted_names(goal.names, arrangement, instances)


def _realise(gpu: Gpu, want: Want, start: int, present: Instance | None) -> Instance | None:
    """Shape the instance at one position, keeping as many of its compute instances as can stay."""
    if present and present.compute and want.keep_compute:
        return present
    instance = present or Instance(want.profile, start, compute_profiles=compute_profiles(gpu, want.profile))
    held = [part for part in instance.compute if part.holders or instance.holders]
    idle = [part for part in instance.compute if part not in held]
    for count in range(min(len(idle), len(want.compute)), -1, -1):
        for spared in combinations(idle, count):
            kept = [*held, *spared]
            missing = _unmatched(want.compute, kept)
            if missing is None:
                continue
            if not missing:
                return replace(instance, compute=tuple(part for part in instance.compute if part in kept))
            added = place_compute(instance.compute_profiles, want.profile.slices, kept, missing)
            if added is not None and not instance.holders:
                return replace(instance, compute=(*kept, *added))
    return None


def _unmatched(patterns: Iterable[Compute], kept: Sequence[Compute]) -> list[Compute] | None:
    """List the patterns, largest first, that `kept` leaves open. None if `kept` has one too many or too few."""
    spare, missing = list(kept), []
    for pattern in sorted(patterns, key=lambda pattern: (pattern.id is None, pattern.profile_id is None)):
        match = next((part for part in spare if _matches(pattern, part)), None)
        if match is not None:
            spare.remove(match)
        elif pattern.id is not None:
            return None
        else:
            missing.append(pattern)
    return None if spare else sorted(missing, key=lambda pattern: -pattern.slices)


def _matches(pattern: Compute, part: Compute) -> bool:
    return (
        pattern.slices == part.slices
        and pattern.profile_id in (None, part.profile_id)
        and pattern.id in (None, part.id)
    )


def without_holders(gpu: Gpu, keep: Kind | None = None) -> Gpu:
    """The GPU as it would be with only the holders of one kind."""
    return gpu.keeping(lambda holder: holder.kind is keep)


def _busy(gpu: Gpu, goal: Goal) -> Busy:
    held = [("the GPU", gpu.holders), *((instance.label, instance.all_holders) for instance in gpu.instances)]
    parts: dict[tuple[Holder, ...], list[str]] = {}
    for what, holders in held:
        parts.setdefault(holders, []).append(what)
    holding = "; ".join(
        f"{', '.join(labels)} {'are' if labels[1:] else 'is'} held by {named(holders)}"
        for holders, labels in parts.items()
        if holders
    )
    return Busy(
        f"{gpu.label} cannot reach {goal.asked} without disturbing what is busy: {holding}. "
        "Wait until it is free, or choose a layout that keeps it."
    )


def _why_not(gpu: Gpu, wants: Sequence[Want]) -> str:
    for want in wants:
        profile, offered = want.profile, compute_profiles(gpu, want.profile)
        if want.start is not None and want.start not in profile.starts:
            return f"{profile.name} cannot start at {want.start}. Use one of: {', '.join(map(str, profile.starts))}"
        for part in want.compute:
            if choose_compute_profile(offered, part, profile.slices) is None:
                asked = f"{part.slices}c" if part.profile_id is None else f"id {part.profile_id}"
                valid = ", ".join(dict.fromkeys(f"{other.slices}c" for other in offered))
                return f"{profile.name} has no compute profile {asked}. Use one of: {valid}"
        if place_compute(offered, profile.slices, (), want.compute) is None:
            parts = Counter(f"{part.slices}c" for part in want.compute)
            asked = ", ".join(f"{count} x {size}" for size, count in parts.items())
            return f"{profile.name} has no room for {asked}. Ask for fewer compute instances"
    lacking = shortage(gpu.profiles, [want.profile for want in wants])
    if lacking:
        return f"{lacking}. Ask for fewer or smaller instances"
    pinned = [want for want in wants if want.start is not None]
    for first, second in combinations(pinned, 2):
        if span(first.start or 0, first.profile.size) & span(second.start or 0, second.profile.size):
            return (
                f"{first.profile.name} at {first.start} and {second.profile.name} at {second.start} overlap. "
                "Move or remove one"
            )
    if pinned:
        fixed = ", ".join(f"{want.profile.name} at {want.start}" for want in pinned)
        return f"no position is left beside {fixed}. Move or remove one"
    return "the memory has no position for all of them. Ask for fewer or smaller instances"
