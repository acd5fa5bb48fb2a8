"""The trials that make and destroy slices. Each begins with MIG on."""

from __future__ import annotations

from itertools import combinations, product
from typing import Sequence

from ..gpus.exclusion import Exclusion
from ..mig.fitting import compute_span, fits, has_wide_1c, span
from ..mig.goals import layout_goals, whole_slice
from ..mig.layout import parse_layout
from ..nvidia.model import Compute, ComputeProfile, Gpu, Instance, Want
from ..nvidia.nvml import NOT_SUPPORTED, NvmlError
from .gpu_under_test import GpuUnderTest, by_size
from .results import Results

_NO_ROOM = (23, NOT_SUPPORTED)  # The first is NVML's "insufficient resources".


def try_profiles(tested: GpuUnderTest, results: Results) -> None:
    profiles = by_size(tested.hold_only())
    for profile in profiles:
        tested.hold_only(whole_slice(profile))
        tested.hold_only()
    results.note("profiles", f"Made and destroyed {', '.join(profile.name for profile in profiles)}.")


def try_compute_positions(tested: GpuUnderTest, results: Results) -> None:
    gpu = tested.hold_only(Want(by_size(tested.read())[-1]))
    instance = gpu.instances[0]
    offered = instance.compute_profiles
    smallest = max(offered, key=lambda profile: profile.total)
    if not all(profile.starts for profile in offered):
        results.skip("compute_positions", "This driver does not tell the positions of compute instances.")
        return
    for _number in range(min(2, smallest.total)):
        with tested.probing("create a compute instance without a placement") as gpu:
            tested.driver.create_compute(gpu, instance, Compute(smallest.slices, smallest.id))
    taken = [part.start for part in tested.read().instances[0].compute]
    sizes = ", ".join(dict.fromkeys(f"{profile.slices}c takes {profile.size}" for profile in offered))
    # The wide 1c itself, which is the 1c with more SMs, takes two.
    plain = [profile for profile in offered if profile.slices > 1 or profile is smallest]
    has_spans = all(profile.size == compute_span(gpu, profile.slices) for profile in plain)
    if has_wide_1c(gpu):
        has_order = all(start in _roomiest(offered, smallest, taken[:number]) for number, start in enumerate(taken))
    else:
        has_order = taken == list(smallest.starts[: len(taken)])
    observed = f"In {instance.profile.name}, {sizes}. Without a placement, {smallest.slices}c went to {taken}."
    results.note("compute_positions", observed, has_spans and has_order)


def _roomiest(offered: Sequence[ComputeProfile], profile: ComputeProfile, taken: Sequence[int | None]) -> list[int]:
    """The free starts of a profile that leave the most places to all profiles."""

    def room(start: int) -> int:
        used = sum(span(one or 0, profile.size) for one in (*taken, start))
        return sum(not used & span(place, other.size) for other in offered for place in other.starts)

    rooms = {start: room(start) for start in profile.starts if start not in taken}
    return [start for start in rooms if rooms[start] == max(rooms.values())]


def try_media_profiles(tested: GpuUnderTest, results: Results) -> None:
    gpu = tested.hold_only()
    pairs = (
        (Instance(one, start), Instance(other, other_start))
        for one, other in combinations([profile for profile in by_size(gpu) if profile.name.endswith("+me")], 2)
        for start, other_start in product(one.starts, other.starts)
        if not span(start, one.size) & span(other_start, other.size)
    )
    pair = next(pairs, None)
    if pair is None:
        results.skip("media_profiles", "This card has no two +me profiles.")
        return
    first, second = pair
    tested.hold_only(whole_slice(first.profile, first.start))
    with tested.probing(f"create {second.label} beside {first.label}") as gpu:
        try:
            tested.driver.create_instance(gpu, second)
        except NvmlError as error:
            if error.code not in _NO_ROOM:
                raise
    is_made = len(tested.read().instances) == len(pair)
    is_planned = fits(gpu.profiles, [Want(one.profile, one.start) for one in pair])
    observed = f"{second.profile.name} was {'made' if is_made else 'refused'} beside {first.profile.name}."
    results.note("media_profiles", observed, is_made == is_planned, is_harmful=is_planned)


def try_uuids(tested: GpuUnderTest, results: Results) -> None:
    profile, uuids = by_size(tested.read())[0], []
    for _number in range(3):
        tested.hold_only()
        uuids.append(tested.hold_only(whole_slice(profile, profile.starts[0])).instances[0].compute[0].uuid)
    count = len(set(uuids))
    observed = "It was the same each time." if count == 1 else f"{len(uuids)} slices had {count} UUIDs."
    results.note("mig_uuids", observed, count in (1, len(uuids)))


def try_layouts(tested: GpuUnderTest, results: Results) -> None:
    """Fill the GPU, replace a part of it, divide that part, and end on one slice of full size."""
    gpu = tested.hold_only()
    profiles = by_size(gpu)
    small, large = profiles[0], profiles[-1]
    middle = next((one for one in profiles if one.slices == large.slices // 2), small)
    mixed = {middle.name: 1, small.name: "max"}
    divided = {middle.compute_name(1): middle.slices, small.name: "max"}
    layouts = [{small.name: "max"}, *([mixed, divided] if middle.slices > small.slices else []), {large.name: 1}]
    disturbed = 0
    for layout in layouts:
        before, gpu = (
            gpu,
            tested.converge(layout_goals(parse_layout({"instances": layout}), [gpu], Exclusion())[gpu.index]),
        )
        old, new = _identities(before), _identities(gpu)
        disturbed += sum(old[slice_] != new[slice_] for slice_ in old.keys() & new.keys())
    observed = f"Reached {len(layouts)} layouts. {disturbed} slices that stayed got another id or UUID."
    results.note("layout_changes", observed, not disturbed, is_harmful=True)


def _identities(gpu: Gpu) -> dict[tuple[int, ...], tuple[object, ...]]:
    return {
        (*one.place, *(part.slices for part in one.compute)): (one.id, *(part.uuid for part in one.compute))
        for one in gpu.instances
    }
