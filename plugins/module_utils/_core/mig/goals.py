"""Resolve a layout on one host: which entry decides for each GPU, and what it means there."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import product
from typing import Iterator, Sequence

from ..base.errors import Invalid
from ..gpus.exclusion import Exclusion
from ..gpus.selection import Selection
from ..nvidia.model import Compute, Goal, Gpu, Profile, Want
from ..nvidia.names import ProfileName, parse_profile
from .fitting import addable, compute_profiles, fits, place_compute
from .layout import Entry, Item

# mig-parted's all-balanced, by the GPU's number of compute slices.
_BALANCED = {7: {"3g": 1, "2g": 1, "1g": 2}, 4: {"2g": 1, "1g": 2}}
_MIG_BY_DISPLAY_MODE = re.compile("RTX PRO [56]000")


def layout_goals(entries: Sequence[Entry], gpus: Sequence[Gpu], excluded: Exclusion) -> dict[int, Goal]:
    deciding = deciding_entries(entries, gpus, excluded)
    _refuse_shared_names(deciding)
    return {gpu.index: _goal(entry, gpu) for gpu, entry in deciding}


def deciding_entries(entries: Sequence[Entry], gpus: Sequence[Gpu], excluded: Exclusion) -> list[tuple[Gpu, Entry]]:
    """Pair each MIG GPU that the layout covers with the last entry that matches it."""
    last = _last_matches(entries, gpus, excluded)
    return [(gpu, entry) for gpu, entry in last if takes_part(gpu, entry.chooses.selection, needs_mig=entry.mig)]


def _last_matches(entries: Sequence[Entry], gpus: Sequence[Gpu], excluded: Exclusion) -> list[tuple[Gpu, Entry]]:
    return list({gpu.index: (gpu, entry) for entry in entries for gpu in entry.chooses.pick(gpus, excluded)}.values())


def takes_part(gpu: Gpu, selection: Selection, needs_mig: bool) -> bool:
    """Pass over a GPU without MIG, unless it was named and asked for MIG."""
    if not gpu.supported and needs_mig and not selection.is_all:
        raise Invalid(hidden_mig(gpu) or f"{gpu.label} does not support MIG. Leave it out of `gpus`.")
    return gpu.supported


def hidden_mig(gpu: Gpu) -> str | None:
    """Explain a card that is sold with MIG and says that it has none."""
    if gpu.supported or gpu.is_vgpu or not _MIG_BY_DISPLAY_MODE.search(gpu.name):
        return None
    return (
        f"{gpu.label} says that it has no MIG, most likely because its display mode is graphics. Set that to compute "
        "with NVIDIA's displaymodeselector, and reboot. MIG on this card also needs a recent vBIOS and driver R575."
    )


def passed_over(entries: Sequence[Entry], gpus: Sequence[Gpu], excluded: Exclusion) -> list[str]:
    """Name the cards that the layout would partition if they were set up for it."""
    last = _last_matches(entries, gpus, excluded) if any(map(hidden_mig, gpus)) else []
    return [cause for gpu, entry in last if entry.mig and (cause := hidden_mig(gpu))]


def _refuse_shared_names(deciding: Sequence[tuple[Gpu, Entry]]) -> None:
    uses: dict[str, list[int]] = {}
    for gpu, entry in deciding:
        for item in (item for item in entry.items or () if item.slice_name):
            uses.setdefault(str(item.slice_name).lower(), []).append(gpu.index)
    for name, indexes in uses.items():
        if indexes[1:]:
            raise Invalid(
                f"The layout gives the name {name} to {len(indexes)} slices, on GPU {', '.join(map(str, indexes))}. "
                "A name is unique on its host, so use it once, in an entry whose `gpus` is one GPU."
            )


def _goal(entry: Entry, gpu: Gpu) -> Goal:
    if not entry.mig:
        return Goal("MIG off", enabled=False)
    if entry.on_demand:
        return _goal_on_demand(entry, gpu)
    if entry.items is None:
        return Goal("MIG on", enabled=True)
    if not entry.items and not entry.balanced:
        return Goal("MIG on with no instances", enabled=True, choices=((),), names={})
    guessed = [item.name for item in entry.items if item.name.rests_on_guess(gpu)]
    if _awaits_mode(gpu, guessed):
        return Goal("MIG on", enabled=True, unresolved=True)

    items = [(item, item.name.resolve(gpu)) for item in (_balanced(gpu) if entry.balanced else entry.items)]
    if entry.is_counts:
        _refuse_twins(gpu, items)
    items = [
        (replace(item, count=_most(gpu, items, item)) if item.count is None else item, profile)
        for item, profile in items
    ]
    asked = ", ".join(_in_words(item, profile) for item, profile in items if item.count)
    names = {item.slice_name: _want(gpu, item, profile) for item, profile in items if item.slice_name}
    choices = tuple(_choices(gpu, items, present=True))
    return Goal(asked, enabled=True, choices=choices, names=names, unresolved=bool(guessed))


def _awaits_mode(gpu: Gpu, guessed: Sequence[ProfileName]) -> bool:
    return not gpu.profiles or not all(any(map(name.matches, gpu.profiles)) for name in guessed)


def _goal_on_demand(entry: Entry, gpu: Gpu) -> Goal:
    """A GPU keeps the mix that it has. One without a mix gets the start, or else the largest slices that fit."""
    guessed = [name for name in entry.on_demand if name.rests_on_guess(gpu)]
    if _awaits_mode(gpu, guessed):
        return Goal("MIG on", enabled=True, unresolved=True)
    allowed = tuple(dict.fromkeys(name.resolve(gpu) for name in entry.on_demand))
    names = ", ".join(profile.name for profile in allowed)
    start = _goal(replace(entry, on_demand=()), gpu)
    for want in (want for wants in start.choices or () for want in wants):
        if want.profile not in allowed or [part.slices for part in want.compute] != [want.profile.slices]:
            raise Invalid(
                f"{gpu.label}: the start, {start.asked}, is no mix of the `on_demand` profiles {names}. "
                "Give `instances` only those, each with one compute instance of full size."
            )
    wants = [whole_slice(one.profile, one.start) for one in gpu.instances if one.profile in allowed]
    if not wants or len(wants) < len(gpu.instances):
        if entry.items is not None:
            return replace(start, on_demand=allowed, unresolved=start.unresolved or bool(guessed))
        for profile in addable(allowed, []):
            while fits(gpu.profiles, [*wants, whole_slice(profile)]):
                wants.append(whole_slice(profile))
    mix = Goal(f"a mix of {names}", enabled=True, choices=(tuple(wants),), names={}, unresolved=bool(guessed))
    return replace(mix, on_demand=allowed)


def whole_slice(profile: Profile, start: int | None = None) -> Want:
    """An instance that is one device."""
    return Want(profile, start, (Compute(profile.slices),))


def _balanced(gpu: Gpu) -> list[Item]:
    slices = max(profile.slices for profile in gpu.profiles)
    if slices not in _BALANCED:
        raise Invalid(f"all-balanced has no meaning on {gpu.label}, which has {slices} slices. Give counts.")
    return [Item(parse_profile(name), count) for name, count in _BALANCED[slices].items()]


def _slices(item: Item, profile: Profile) -> int:
    return item.name.compute_slices or profile.slices


def _in_words(item: Item, profile: Profile) -> str:
    name = profile.compute_name(_slices(item, profile))
    words = f"{item.count} x {name}" if item.start is None else f"{name} at {item.start}"
    return f"{words} named {item.slice_name}" if item.slice_name else words


def _refuse_twins(gpu: Gpu, items: Sequence[tuple[Item, Profile]]) -> None:
    seen: dict[str, Item] = {}
    for item, profile in items:
        name = profile.compute_name(_slices(item, profile))
        if seen.setdefault(name, item) is not item:
            raise Invalid(f"{seen[name].name.text} and {item.name.text} are both {name} on {gpu.label}. Keep one.")


def _most(gpu: Gpu, items: Sequence[tuple[Item, Profile]], open_item: Item) -> int:
    """Work out `max`, on an empty GPU. If not even one fits and it stands alone, ask for one to learn why."""
    for count in range(max(profile.slices for profile in gpu.profiles), 0, -1):
        trial = [(replace(item, count=count) if item is open_item else item, profile) for item, profile in items]
        if any(fits(gpu.profiles, wants) for wants in _choices(gpu, trial, present=False)):
            return count
    return 0 if any(item.count for item, _profile in items) else 1


def _choices(gpu: Gpu, items: Sequence[tuple[Item, Profile]], present: bool) -> Iterator[tuple[Want, ...]]:
    """Yield the sets of instances that satisfy the items. Only counted compute instances give more than one."""
    whole: list[Want] = []
    split: dict[Profile, list[int]] = {}
    for item, profile in items:
        if _slices(item, profile) == profile.slices:
            whole += [_want(gpu, item, profile)] * (item.count or 0)
        elif item.count:
            split.setdefault(profile, []).extend([_slices(item, profile)] * item.count)
    options = [_packings(gpu, profile, sizes, present) for profile, sizes in split.items()]
    for packings in product(*options):
        yield (*whole, *(want for packing in packings for want in packing))


def _want(gpu: Gpu, item: Item, profile: Profile) -> Want:
    return Want(profile, item.start, _compute(gpu, item, profile))


def _compute(gpu: Gpu, item: Item, profile: Profile) -> tuple[Compute, ...]:
    if item.compute is None:
        return (Compute(profile.slices),)
    for _pattern, parent in item.compute:
        if parent is not None and not parent.matches(profile):
            raise Invalid(
                f"{gpu.label}: {parent.text} is not a compute profile of {profile.name}. Write a size, as 1c."
            )
    return tuple(pattern for pattern, _parent in item.compute)


def _packings(gpu: Gpu, profile: Profile, sizes: list[int], present: bool) -> list[tuple[Want, ...]]:
    """Share out compute instances over the fewest GPU instances, or as they are if the counts already match."""

    def wanted(groups: Sequence[Sequence[int]]) -> tuple[Want, ...]:
        return tuple(Want(profile, compute=tuple(map(Compute, group))) for group in groups)

    offered = compute_profiles(gpu, profile)
    sizes = sorted(sizes, reverse=True)
    if sum(sizes) > profile.slices * profile.total:
        return [wanted([sizes[:1]] * (profile.total + 1))]
    packings = [
        groups
        for groups in _partitions(sizes, profile)
        if all(place_compute(offered, profile.slices, (), list(map(Compute, group))) for group in groups)
    ]
    fewest = min(map(len, packings), default=0)
    # Where nothing packs, the planner is handed one group to explain.
    chosen: list[Sequence[Sequence[int]]] = [groups for groups in packings if len(groups) == fewest] or [[sizes]]
    now = [[part.slices for part in instance.compute] for instance in gpu.instances if instance.profile == profile]
    now = [group for group in now if group and group != [profile.slices]]
    if present and Counter(size for group in now for size in group) == Counter(sizes):
        chosen.append(now)
    return list(map(wanted, chosen))


def _partitions(sizes: Sequence[int], profile: Profile) -> list[tuple[tuple[int, ...], ...]]:
    partitions: set[tuple[tuple[int, ...], ...]] = {()}
    for size in sizes:
        partitions = {
            tuple(sorted((*groups[:at], (*group, size), *groups[at + 1 :]), reverse=True))
            for groups in partitions
            for at, group in enumerate((*groups, ())[: profile.total])
            if sum(group) + size <= profile.slices
        }
    return sorted(partitions, reverse=True)
