"""What one GPU can hold idle for waiting jobs. The moves are the capacity planner's, and the planner places them."""

from __future__ import annotations

from dataclasses import replace
from operator import ge, sub
from typing import NamedTuple, Sequence

from ...module_utils._core.mig.planner import Plan
from ...module_utils._core.mig.steps import steps_between
from ...module_utils._core.nvidia.model import Gpu
from ...module_utils._core.nvidia.names import parse_profile
from .._capacity.moves import Board, Counts, Move, Removal, is_one_device, state_of


class Step(NamedTuple):
    reshapes: bool
    destroyed: int
    promised: Counts


class Family:
    """The GPUs of one model with the same `on_demand` profiles."""

    def __init__(self, gpu: Gpu, names: Sequence[str]) -> None:
        ids = {profile.name: profile.id for profile in gpu.profiles}
        self.board = Board(gpu, [parse_profile(ids[name]) for name in names])
        wanted = self.board.wanted
        self.positions = {profile.name: position for position, profile in enumerate(wanted)}
        self.largest_first = sorted(range(len(wanted)), key=lambda at: (-wanted[at].slices, -wanted[at].memory_mib))
        self.nothing: Counts = (0,) * len(wanted)
        self.empty = Shape(self, replace(gpu, instances=()))
        self._shapes: dict[object, Shape] = {}

    def shape(self, gpu: Gpu) -> Shape:
        state = state_of(gpu)
        return self._shapes.get(state) or self._shapes.setdefault(state, Shape(self, gpu))


class Shape:
    """The GPUs of a family that have the same slices, and the same of them busy. It remembers what it works out."""

    def __init__(self, family: Family, gpu: Gpu) -> None:
        self.family = family
        self._gpu = gpu
        self.idle: Counts = tuple(family.board.supply(part for part in gpu.instances if not part.all_holders))
        self._removals: list[Removal] = []
        self._cheapest: dict[Counts, Removal | None] = {}
        self._steps: dict[tuple[Counts, int], Step | None] = {}
        self._reshaped: dict[tuple[Counts, int], Shape] = {}

    def one_more(self, promised: Counts, at: int) -> Step | None:
        """What it takes to keep one more slice idle beside the promised. None if there is no room for it."""
        if (promised, at) not in self._steps:
            counts = (*promised[:at], promised[at] + 1, *promised[at + 1 :])
            step: Step | None = Step(False, 0, counts)
            if not all(map(ge, self.idle, counts)):
                before = self._cheapest_for(promised)
                after = self._cheapest_for(counts, least=before)
                harm = after.harm[0] - before.harm[0] if before and after else 0
                step = Step(counts[at] > self.idle[at] or harm > 0, harm, counts) if after else None
            self._steps[promised, at] = step
        return self._steps[promised, at]

    def reshaped(self, counts: Counts, first: int) -> Shape:
        """Make those slices, and fill the rest: with the profile at `first`, then with the largest that fit."""
        if (counts, first) not in self._reshaped:
            removal = self._cheapest_for(counts) or self._removals[-1]
            order = [first, *self.family.largest_first]
            create = max(self._mixes(removal, counts), key=lambda create: [create[at] for at in order])
            plan = self.family.board.plan(self._gpu, Move(removal.destroy, removal.refill, create))
            self._reshaped[counts, first] = self.family.shape(plan.after)
        return self._reshaped[counts, first]

    def plan_for(self, gpu: Gpu) -> Plan:
        """Give this shape to a GPU that it was reshaped from. What stays is that GPU's own."""
        own = {(part.place, is_one_device(part)): part for part in gpu.instances}
        instances = tuple(own.get((part.place, is_one_device(part)), part) for part in self._gpu.instances)
        after = replace(gpu, instances=instances)
        return Plan(gpu, after, steps_between(gpu, after))

    def _cheapest_for(self, counts: Counts, least: Removal | None = None) -> Removal | None:
        """The least harmful way to have these slices idle. `least` is that for some of them, so none before it does."""
        if counts not in self._cheapest:
            removals = self._removals = self._removals or self.family.board.removals(self._gpu)
            # The last destroys all that is idle, so what does not fit then never does.
            first = removals.index(least) if least else 0
            candidates = removals[first:] if self._mixes(removals[-1], counts) else ()
            self._cheapest[counts] = next((one for one in candidates if self._mixes(one, counts)), None)
        return self._cheapest[counts]

    def _mixes(self, removal: Removal, counts: Counts) -> list[Counts]:
        """The ways to fill the GPU after a clearing that leave these slices idle."""
        needed = tuple(map(sub, map(sub, counts, self.idle), removal.balance))
        return [create for create in self.family.board.room_after(removal) if all(map(ge, create, needed))]
