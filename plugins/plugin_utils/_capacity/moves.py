"""Every worthwhile way to change one GPU, by the planner's rules of what fits."""

from __future__ import annotations

from operator import add, ge, sub
from typing import Iterable, NamedTuple, Sequence, Tuple

from ...module_utils._core.mig.fitting import shortage, span
from ...module_utils._core.mig.goals import whole_slice
from ...module_utils._core.mig.planner import Plan, plan_gpu
from ...module_utils._core.nvidia.model import Goal, Gpu, Instance, Profile, Want
from ...module_utils._core.nvidia.names import ProfileName

Kind = Tuple[int, ...]
"""The lines of the demand that a profile serves: a 1g.10gb can serve both `1g` and `1g.10gb`."""

Counts = Tuple[int, ...]


class Effect(NamedTuple):
    """What a change costs and brings. GPUs that offer the same effects are interchangeable."""

    destroyed: int
    emptied: int  # Compute instances destroyed in GPU instances that stay.
    splits: int
    gains: tuple[tuple[Kind, int], ...]


class Move(NamedTuple):
    destroy: tuple[int, ...]  # The starts of instances.
    refill: tuple[int, ...]  # The starts of instances that get one full-size compute instance.
    create: Counts  # For each of the board's wanted profiles.


class Removal(NamedTuple):
    """What becomes of a GPU's instances, before any is created."""

    harm: tuple[int, int]  # As the first two fields of an effect.
    taken: int  # The placement units that stay covered.
    present: tuple[int, ...]  # The profile ids that stay, in order.
    balance: Counts  # Slices of each wanted profile that are won or lost.
    destroy: tuple[int, ...]
    refill: tuple[int, ...]


def is_one_device(instance: Instance) -> bool:
    """Whether one compute instance fills the instance. Only then does it count as a slice of its profile."""
    return len(instance.compute) == 1 and instance.compute[0].slices == instance.profile.slices


def state_of(gpu: Gpu) -> tuple[object, ...]:
    """A key that is equal for the GPUs of one board that have the same moves."""
    contents = [(part.place, bool(part.all_holders), len(part.compute), is_one_device(part)) for part in gpu.instances]
    return gpu.enabled, *contents


class Board:
    """One table of profiles under one demand. A fleet has few of them, so each remembers what it has worked out."""

    def __init__(self, gpu: Gpu, demand: Sequence[ProfileName]) -> None:
        self.profiles = gpu.profiles
        lines: dict[Profile, list[int]] = {}
        for line, name in enumerate(demand):
            if any(map(name.matches, gpu.profiles)):
                lines.setdefault(name.resolve(gpu), []).append(line)
        self.wanted = list(lines)
        self.kinds: list[Kind] = list(map(tuple, lines.values()))
        self._position = {profile.id: position for position, profile in enumerate(self.wanted)}
        self._by_id = {profile.id: profile for profile in gpu.profiles}
        self._fits: dict[tuple[int, ...], bool] = {}
        self._room: dict[tuple[int, tuple[int, ...]], list[Counts]] = {}
        self._moves: dict[object, dict[Effect, Move]] = {}

    def supply(self, instances: Iterable[Instance]) -> list[int]:
        """Count the slices of each wanted profile."""
        return self._count(filter(is_one_device, instances))

    def moves(self, gpu: Gpu) -> dict[Effect, Move]:
        """List the changes that spare what is busy, less those that another matches for no more harm."""
        state = state_of(gpu)
        if state not in self._moves:
            self._moves[state] = self._best_moves(gpu)
        return self._moves[state]

    def removals(self, gpu: Gpu) -> list[Removal]:
        """List the ways to make room on a GPU that spare what is busy, least harm first."""
        return sorted(self._removals(gpu))

    def room_after(self, removal: Removal) -> list[Counts]:
        return self._room_beside(removal.taken, removal.present)

    def plan(self, gpu: Gpu, move: Move) -> Plan:
        """Have the planner place the new instances, which it does so as to leave the most room."""
        wants = [
            whole_slice(part.profile, part.start)
            if part.start in move.refill
            else Want(part.profile, part.start, keep_compute=True)
            for part in gpu.instances
            if part.start not in move.destroy
        ]
        for profile, count in zip(self.wanted, move.create):
            wants += [whole_slice(profile)] * count
        goal = Goal("its share of the demand", enabled=True, choices=(tuple(wants),))
        return plan_gpu(gpu, goal)

    def _count(self, instances: Iterable[Instance]) -> list[int]:
        counts = [0] * len(self.wanted)
        for instance in instances:
            if instance.profile.id in self._position:
                counts[self._position[instance.profile.id]] += 1
        return counts

    def _best_moves(self, gpu: Gpu) -> dict[Effect, Move]:
        cheapest: dict[Counts, tuple[Removal, Counts]] = {}
        for removal in self.removals(gpu):
            for create in self.room_after(removal):
                cheapest.setdefault(tuple(map(add, removal.balance, create)), (removal, create))

        moves, offered = {}, [(0,) * len(self.wanted)]
        for gains in sorted(cheapest, key=lambda gains: (cheapest[gains][0].harm, -sum(gains))):
            if not _is_covered(gains, offered):
                offered.append(gains)
                removal, create = cheapest[gains]
                by_kind = tuple(sorted((kind, gain) for kind, gain in zip(self.kinds, gains) if gain))
                effect = Effect(*removal.harm, int(not gpu.enabled), by_kind)
                moves[effect] = Move(removal.destroy, removal.refill, create)
        return moves

    def _removals(self, gpu: Gpu) -> list[Removal]:
        """Keep, destroy or refill each instance, in every combination."""
        removals = [Removal((0, 0), 0, (), (0,) * len(self.wanted), (), ())]
        for instance in sorted(gpu.instances, key=lambda instance: instance.profile.id):
            start, covered, is_idle = (
                instance.start,
                span(instance.start, instance.profile.size),
                not instance.all_holders,
            )
            own, lost = self._count([instance]), self.supply([instance])
            earlier, removals = removals, []
            for harm, taken, present, balance, destroy, refill in earlier:
                staying = taken | covered, (*present, instance.profile.id)
                removals.append(Removal(harm, *staying, balance, destroy, refill))
                if is_idle:
                    less = tuple(map(sub, balance, lost))
                    removals.append(Removal((harm[0] + 1, harm[1]), taken, present, less, (*destroy, start), refill))
                if is_idle and own != lost:
                    emptied, more = harm[1] + len(instance.compute), tuple(map(add, balance, own))
                    removals.append(Removal((harm[0], emptied), *staying, more, destroy, (*refill, start)))
        return removals

    def _room_beside(self, taken: int, present: tuple[int, ...]) -> list[Counts]:
        """List the largest mixes of wanted profiles that fit beside instances with these profile ids."""
        if (taken, present) not in self._room:
            mixes = {(0,) * len(self.wanted)}
            for position, profile in enumerate(self.wanted):
                together = tuple(sorted((*present, profile.id)))
                for covered in (span(start, profile.size) for start in profile.starts):
                    if not covered & taken and self._fit_together(together):
                        for mix in self._room_beside(taken | covered, together):
                            mixes.add((*mix[:position], mix[position] + 1, *mix[position + 1 :]))
            largest: list[Counts] = []
            for mix in sorted(mixes, reverse=True):
                if not _is_covered(mix, largest):
                    largest.append(mix)
            self._room[taken, present] = largest
        return self._room[taken, present]

    def _fit_together(self, ids: tuple[int, ...]) -> bool:
        if ids not in self._fits:
            self._fits[ids] = shortage(self.profiles, [self._by_id[profile_id] for profile_id in ids]) is None
        return self._fits[ids]


def _is_covered(counts: Counts, others: Iterable[Counts]) -> bool:
    return any(all(map(ge, other, counts)) for other in others)
