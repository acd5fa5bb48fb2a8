"""What fits on a GPU, and inside a GPU instance."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Iterator, Sequence

from ..nvidia.model import ENGINES, Compute, ComputeProfile, Gpu, Profile, Want


def span(start: int, size: int) -> int:
    """The placement units that something covers, as bits."""
    return ((1 << size) - 1) << start


def shortage(offered: Sequence[Profile], wanted: Sequence[Profile]) -> str | None:
    """Say what a set of instances needs more of than the GPU has, positions aside."""
    slices, most_slices = sum(profile.slices for profile in wanted), max(profile.slices for profile in offered)
    for profile, count in Counter(wanted).items():
        if count > profile.total:
            return f"the GPU holds at most {profile.total} x {profile.name}"
    if slices > most_slices:
        return f"it needs {slices} compute slices, and the GPU has {most_slices}"
    for position, engine in enumerate(ENGINES):
        # The driver gives no totals, but some profile uses all the engines of a kind.
        available = max(profile.engines[position] * profile.total for profile in offered)
        needed = sum(profile.engines[position] for profile in wanted)
        if needed > available:
            return f"it needs {needed} media engines ({engine}), and the GPU has {available}"
    return None


def arrangements(offered: Sequence[Profile], wants: Sequence[Want]) -> Iterator[tuple[tuple[Want, int], ...]]:
    """Yield every way to give each wanted instance a start, in a fixed order."""
    if shortage(offered, [want.profile for want in wants]):
        return
    # The profile's id breaks ties, so that the order of a map's keys cannot.
    groups = sorted(
        Counter(wants).items(), key=lambda group: (group[0].start is None, -group[0].profile.size, group[0].profile.id)
    )
    ordered = [want for want, count in groups for __ in range(count)]
    options = [
        ([start for start in want.profile.starts if want.start in (None, start)], want.profile.size) for want in ordered
    ]
    repeats = [position > 0 and want is ordered[position - 1] for position, want in enumerate(ordered)]
    for starts in _positions(options, repeats):
        yield tuple(zip(ordered, starts))


def fits(offered: Sequence[Profile], wants: Sequence[Want]) -> bool:
    return next(arrangements(offered, wants), None) is not None


def addable(offered: Sequence[Profile], present: Sequence[Profile]) -> list[Profile]:
    """List the profiles that the GPU has the resources for beside `present`, largest first, positions aside."""
    by_size = sorted(offered, key=lambda profile: (profile.slices, profile.memory_mib), reverse=True)
    return [profile for profile in by_size if not shortage(offered, [*present, profile])]


def largest_creatable(candidates: Sequence[Profile], taken: int) -> tuple[int, int]:
    """Give the slices and memory of the first of `addable` that has a free position."""
    for profile in candidates:
        if any(not taken & span(start, profile.size) for start in profile.starts):
            return profile.slices, profile.memory_mib
    return 0, 0


def compute_profiles(gpu: Gpu, profile: Profile) -> tuple[ComputeProfile, ...]:
    """List what a new instance will offer: what a live one does, or else a prediction."""
    for instance in gpu.instances:
        if instance.profile.id == profile.id and instance.compute_profiles:
            return instance.compute_profiles
    # NVIDIA offers the full size, and the sizes up to half of it, rounded up.
    sizes = [*range(1, (profile.slices + 1) // 2 + 1), profile.slices]
    return tuple(
        ComputeProfile(None, size, profile.slices // size, size=compute_span(gpu, size))
        for size in dict.fromkeys(sizes)
    )


def has_wide_1c(gpu: Gpu) -> bool:
    """Such a card gives its 1g with double memory more SMs than the plain one."""
    return len({profile.sms for profile in gpu.profiles if profile.slices == 1}) > 1


def compute_span(gpu: Gpu, slices: int) -> int:
    """The positions that a compute instance takes. With the wide 1c that is a power of two: four for a 3c."""
    return 1 << (slices - 1).bit_length() if has_wide_1c(gpu) else slices


def choose_compute_profile(offered: Sequence[ComputeProfile], pattern: Compute, slices: int) -> ComputeProfile | None:
    """Two profiles can share a size. Fill an instance with the wider one, and split it with the one that packs."""
    matching = [
        profile
        for profile in offered
        if profile.slices == pattern.slices and (profile.id is None or pattern.profile_id in (None, profile.id))
    ]
    fills = pattern.slices == slices
    return max(matching, key=lambda profile: profile.sms if fills else profile.total, default=None)


def place_compute(
    offered: Sequence[ComputeProfile], slices: int, kept: Sequence[Compute], new: Sequence[Compute]
) -> tuple[Compute, ...] | None:
    """Give each new compute instance its profile and, where the driver lists them, its start. None if no room."""
    everything = [*kept, *new]
    profiles = [profile for part in everything if (profile := choose_compute_profile(offered, part, slices))]
    if len(profiles) < len(everything) or sum(part.slices for part in everything) > slices:
        return None
    if any(count > profile.total for profile, count in Counter(profiles).items()):
        return None
    starts: Sequence[int | None] | None = [None] * len(everything)
    if all(profile.starts for profile in profiles):
        options = [
            ([start for start in profile.starts if part.start in (None, start)], profile.size)
            for part, profile in zip(everything, profiles)
        ]
        repeats = [position > 0 and option == options[position - 1] for position, option in enumerate(options)]
        starts = next(_positions(options, repeats), None)
    elif all(profile.id is None for profile in offered):
        starts = starts if sum(one.size for one in profiles) <= max(one.size for one in offered) else None
    if starts is None:
        return None
    placed = [
        replace(part, profile_id=part.profile_id if profile.id is None else profile.id, start=start)
        for part, profile, start in zip(everything, profiles, starts)
    ]
    return tuple(placed[len(kept) :])


def _positions(
    options: Sequence[tuple[Sequence[int], int]], repeats: Sequence[bool], chosen: tuple[int, ...] = (), taken: int = 0
) -> Iterator[tuple[int, ...]]:
    """Yield starts that do not overlap. An item that repeats the one before it only goes to its right."""
    if len(chosen) == len(options):
        yield chosen
        return
    starts, size = options[len(chosen)]
    for start in starts:
        covered = span(start, size)
        if not covered & taken and not (repeats[len(chosen)] and start < chosen[-1]):
            yield from _positions(options, repeats, (*chosen, start), taken | covered)
