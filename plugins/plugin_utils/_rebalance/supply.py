"""What one host can offer a waiting job, beside what it has promised to older ones."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.nvidia.model import Gpu, Profile
from ...module_utils._core.nvidia.names import ProfileName, parse_instance_profile
from .._capacity.moves import Counts, is_one_device
from .shapes import Family, Shape
from .waiting import Node

Wants = Tuple[Tuple[str, int], ...]
_Resolution = Tuple[List[str], Sequence[Tuple[int, int]]]


@dataclass(frozen=True)
class Host:
    node: Node = field(default_factory=Node)
    gpus: Sequence[Gpu] | None = None  # Those in service. None if the host was not read.
    on_demand: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The profiles' names, by PCI address.
    obstacle: str | None = None  # Why its GPUs stay as they are, whatever its scheduler says.
    withheld: Sequence[str] = ()  # The PCI addresses of the GPUs that its scheduler gives to no job.
    has_failed: bool = False  # Its last change did not come through.
    failed_gpus: Sequence[str] = ()  # The PCI addresses of that change's GPUs, which are reshaped last.
    replicas: Mapping[str, int] = field(default_factory=dict)  # How many jobs share a slice, where more than one do.
    refused: Mapping[str, str] = field(default_factory=dict)  # The `on_demand` profiles that are of no use, and why.


class Offer(NamedTuple):
    reshapes: bool
    destroyed: int
    spare: tuple[str, ...]  # The idle slices that it takes of GPUs which stay as they are.
    shares: tuple[str, ...]  # What it leaves of the shared slices that it takes from the other GPUs.
    promised: Mapping[int, Counts]  # What each GPU that it takes from would then have promised in all.
    following: _Offers  # Those that the host went on to make once this one was taken. A later round often asks again.


_Offers = Dict[Tuple[Wants, bool], Optional[Offer]]


@lru_cache(maxsize=4096)
def profile_name(word: str) -> ProfileName | None:
    with suppress(Invalid):
        return parse_instance_profile(word)
    return None


@dataclass
class SharedCache:
    """What hosts with the same GPUs work out once between them."""

    families: dict[object, Family] = field(default_factory=dict)
    resolutions: dict[object, dict[str, _Resolution]] = field(default_factory=dict)

    def family(self, gpu: Gpu, names: tuple[str, ...]) -> Family:
        key = (gpu.profiles, names)
        return self.families.get(key) or self.families.setdefault(key, Family(gpu, names))


class Supply:
    def __init__(self, name: str, host: Host, cache: SharedCache) -> None:
        self.name, self.host = name, host
        self.is_open = not (host.obstacle or host.node.frozen)
        self.gpus: list[Gpu] = []  # Those that may be reshaped. The lists below are in their order.
        self.shapes: list[Shape] = []
        self._fixed = Counter(host.node.idle or {} if host.gpus is None else {})
        reshapable: Counter[str] = Counter()
        self._models = list({gpu.name: gpu for gpu in host.gpus or ()}.values())
        for gpu in host.gpus or ():
            names = tuple(name for name in host.on_demand.get(gpu.pci_address, ()) if name not in host.refused)
            idle = [name for name in _idle(gpu) for __ in range(host.replicas.get(name, 1))]
            if gpu.holders or gpu.pci_address in host.withheld:
                continue
            if names and self.is_open and gpu.enabled and not (gpu.is_vgpu or any(one.name for one in gpu.instances)):
                self.gpus.append(gpu)
                self.shapes.append(cache.family(gpu, names).shape(gpu))
                reshapable.update(idle if host.node.idle is not None else ())
            else:
                self._fixed.update(idle)
        # A scheduler that does not give out all idle slices of a profile would not give out a new one either.
        known = host.node.idle
        self._unoffered = frozenset(() if known is None else self._fixed + reshapable - Counter(known))
        for profile in self._unoffered:
            self._fixed[profile] = (known or {}).get(profile, 0)
        for profile in host.replicas.keys() - self._unoffered if known else ():
            self._fixed[profile] = (known or {}).get(profile, 0) - reshapable[profile]  # Busy slices have shares left.
        models = tuple((gpu.name, gpu.profiles) for gpu in self._models)
        slots = tuple((gpu.name, shape.family) for gpu, shape in zip(self.gpus, self.shapes))
        self._resolutions = cache.resolutions.setdefault(
            (models, slots, self._unoffered, *host.node.aliases.items()), {}
        )
        self._first_offers: _Offers = {}
        self.forget_promises()

    def set_shapes(self, shapes: list[Shape]) -> None:
        self.shapes, self._first_offers = shapes, {}
        self.forget_promises()

    def forget_promises(self) -> None:
        self._spare, self._room = dict(self._fixed), dict(self.host.node.room)
        self._promised = [shape.family.nothing for shape in self.shapes]
        self.promises, self._offers = 0, self._first_offers
        self.reshaping: dict[int, int] = {}  # For each GPU that must change, the first profile that it lacked.

    def knows(self, wants: Wants) -> bool:
        resolutions = (self._resolve(word) for word, _count in wants)
        return all(places or not self._fixed.keys().isdisjoint(names) for names, places in resolutions)

    def unoffered(self, wants: Wants) -> list[str]:
        """The profiles among these of which it has idle slices that its scheduler does not give out."""
        return [name for word, _count in wants for name in self._resolve(word)[0] if name in self._unoffered]

    def refusal(self, wants: Wants) -> str | None:
        names = (name for word, _count in wants for name in self._resolve(word)[0])
        return next(filter(None, map(self.host.refused.get, names)), None)

    def has_room(self, needs: Mapping[str, float]) -> bool:
        for resource, amount in needs.items():  # noqa: SIM110 - a generator would take twice as long
            if self._room.get(resource, amount) < amount:
                return False
        return True

    def offer(self, wants: Wants, may_reshape: bool) -> Offer | None:
        """Idle slices if there are any, and else the new ones that destroy the fewest."""
        if (wants, may_reshape) not in self._offers:
            self._offers[wants, may_reshape] = self._offer(wants, may_reshape)
        return self._offers[wants, may_reshape]

    def _offer(self, wants: Wants, may_reshape: bool) -> Offer | None:
        reshapes, destroyed = False, 0
        spare: list[str] = []
        shares: list[str] = []
        promised: dict[int, Counts] = {}
        for word, count in wants:
            names, places = self._resolve(word)
            for _slice in range(count):
                name = next(
                    (one for one in names if self._spare.get(one, 0) + shares.count(one) > spare.count(one)), None
                )
                if name is not None:
                    spare.append(name)
                    continue
                best = self._best_place(places, promised, may_reshape)
                if best is None:
                    return None
                is_new, harm, _is_untouched, slot, promised[slot] = best
                reshapes, destroyed = reshapes or is_new, destroyed + harm
                shares += names[:1] * (self.host.replicas.get(names[0], 1) - 1)
        return Offer(reshapes, destroyed, tuple(spare), tuple(shares), promised, {})

    def promise(self, offer: Offer, needs: Mapping[str, float]) -> None:
        self.promises, self._offers = self.promises + 1, offer.following
        for name in offer.shares:
            self._spare[name] = self._spare.get(name, 0) + 1
        for name in offer.spare:
            self._spare[name] -= 1
        for resource in self._room.keys() & needs.keys():
            self._room[resource] -= needs[resource]
        for slot, counts in offer.promised.items():
            self._promised[slot] = counts
            lacking = [at for at, idle in enumerate(self.shapes[slot].idle) if counts[at] > idle]
            if lacking:
                self.reshaping.setdefault(slot, lacking[0])

    def reshaped(self) -> list[Shape]:
        """The shapes that keep the promises."""
        return [
            shape.reshaped(self._promised[slot], self.reshaping[slot]) if slot in self.reshaping else shape
            for slot, shape in enumerate(self.shapes)
        ]

    def could_hold(self, wants: Wants) -> bool:
        """Whether it would have an offer if its `on_demand` GPUs were empty."""
        shapes, self.shapes = self.shapes, [shape.family.empty for shape in self.shapes]
        self.forget_promises()
        offer, self.shapes = self._offer(wants, may_reshape=True), shapes
        return offer is not None

    def _best_place(
        self, places: Sequence[tuple[int, int]], promised: Mapping[int, Counts], may_reshape: bool
    ) -> tuple[bool, int, bool, int, Counts] | None:
        best, lowest = None, None
        for slot, at in places:
            shape, before = self.shapes[slot], promised.get(slot) or self._promised[slot]
            step = shape.one_more(before, at) if may_reshape or before[at] < shape.idle[at] else None
            if step is not None:
                place = (step.reshapes, step.destroyed, slot not in self.reshaping, slot, step.promised)
                if not (step.reshapes or self.reshaping):
                    return place  # No later GPU can do better.
                cost = (step.reshapes, step.reshapes and self.gpus[slot].pci_address in self.host.failed_gpus, place)
                best, lowest = (place, cost) if lowest is None or cost < lowest else (best, lowest)
        return best

    def _resolve(self, word: str) -> _Resolution:
        """The profiles that a job's word stands for here, and each GPU that may have one, with its position."""
        if word not in self._resolutions:
            text = self.host.node.aliases.get(word, word)
            meant = {gpu.name: found.name for gpu in self._models if (found := _resolved(text, gpu))}
            places = [
                (slot, shape.family.positions[meant[gpu.name]])
                for slot, (gpu, shape) in enumerate(zip(self.gpus, self.shapes))
                if meant.get(gpu.name) in shape.family.positions and meant[gpu.name] not in self._unoffered
            ]
            self._resolutions[word] = (list(dict.fromkeys([*meant.values(), text])), places)
        return self._resolutions[word]


def _idle(gpu: Gpu) -> list[str]:
    """A slice with a name is kept for whoever asks for it by that name."""
    return [one.profile.name for one in gpu.instances if is_one_device(one) and not (one.all_holders or one.name)]


def _resolved(word: str, gpu: Gpu) -> Profile | None:
    name = profile_name(word)
    return name.resolve(gpu) if name and any(map(name.matches, gpu.profiles)) else None
