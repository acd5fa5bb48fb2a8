"""The layout language: from what the operator wrote to checked entries, and from a snapshot back to a layout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from ..base.errors import Invalid
from ..base.values import boolean, check_keys, folded, name_list, shown, text_list, whole_number
from ..nvidia.gpu_filter import FILTER_KEYS, GpuFilter
from ..nvidia.model import Compute, Gpu, Instance
from ..nvidia.names import ProfileName, parse_compute, parse_instance_profile, parse_profile
from ..nvidia.slice_names import parse_slice_name
from .fitting import choose_compute_profile

MAX_COUNT = 64
MAX_ENTRIES = 512

_ENTRY_KEYS = (*FILTER_KEYS, "mig", "instances", "on_demand")
_ITEM_KEYS = ("profile", "count", "start", "compute", "name")
_FORMS = "all-disabled, all-enabled, all-balanced or all-<profile>, counts such as {3g: 1, 1g: 4}, or a list of entries"


@dataclass(frozen=True)
class Item:
    """So many instances of one profile."""

    name: ProfileName
    count: int | None  # None is `max`.
    start: int | None = None
    compute: tuple[tuple[Compute, ProfileName | None], ...] | None = None  # None is one of full size.
    slice_name: str | None = None


@dataclass(frozen=True)
class Entry:
    chooses: GpuFilter
    mig: bool = True
    items: tuple[Item, ...] | None = None  # None leaves the instances alone.
    balanced: bool = False
    is_counts: bool = False
    on_demand: tuple[ProfileName, ...] = ()  # Any mix of these is converged, and `items` is only the start.


def parse_layout(layout: Any) -> list[Entry]:
    entries = layout_entries(layout)
    parsed = []
    for number, entry in enumerate(entries, start=1):
        try:
            parsed.append(_entry(entry))
        except Invalid as error:
            raise Invalid(f"Layout entry {number}: {error}" if len(entries) > 1 else str(error)) from None
    return parsed


def layout_entries(layout: Any) -> list[Any]:
    """Spell any form of layout as a list of entries, so that layouts can be joined."""
    if layout is None or layout in ({}, [], ()) or (isinstance(layout, str) and not folded(layout)):
        raise Invalid("The layout is empty. To remove every instance, write all-enabled or all-disabled.")
    if isinstance(layout, (list, tuple)):
        if len(layout) > MAX_ENTRIES:
            raise Invalid(f"The layout has {len(layout)} entries; the limit is {MAX_ENTRIES}.")
        return list(layout)
    if isinstance(layout, Mapping):
        return [layout if any(folded(key) in _ENTRY_KEYS for key in layout) else {"instances": layout}]
    return [{"instances": layout}]


def describe_layout(gpus: Sequence[Gpu]) -> list[dict[str, Any]]:
    """Write the layout that gives exactly these GPUs' modes, instances and positions."""
    entries: list[dict[str, Any]] = []
    for gpu in gpus:
        if gpu.supported:
            contents = {"instances": list(map(_describe_instance, gpu.instances))} if gpu.enabled else {"mig": False}
            entries.append({"gpus": [gpu.pci_address], **contents})
    return entries or [{"gpus": "all", "mig": False}]


def _describe_instance(instance: Instance) -> dict[str, Any]:
    def spelled(part: Compute) -> str | int | None:
        usual = choose_compute_profile(instance.compute_profiles, Compute(part.slices), instance.profile.slices)
        is_usual = usual is None or part.profile_id in (None, usual.id)
        return f"{part.slices}c" if is_usual else part.profile_id

    described: dict[str, Any] = {"profile": instance.profile.name, "start": instance.start}
    if instance.name:
        described["name"] = instance.name
    compute = list(map(spelled, instance.compute))
    return described if compute == [f"{instance.profile.slices}c"] else {**described, "compute": compute}


def _entry(value: Any) -> Entry:
    keys = check_keys(value, _ENTRY_KEYS, "An entry")
    entry = Entry(GpuFilter.read(keys), mig=boolean(keys.get("mig", True), "`mig`"))
    if "on_demand" in keys:
        entry = replace(entry, on_demand=_on_demand(keys["on_demand"]))
        entry = _with_instances(entry, keys["instances"]) if "instances" in keys else entry
        if any(item.slice_name for item in entry.items or ()):
            raise Invalid("A slice that follows demand comes and goes, so it cannot have a `name`.")
        if not entry.mig:
            raise Invalid("`on_demand` needs MIG on. Remove it, or remove `mig: false` or all-disabled.")
        return entry
    if not entry.mig:
        if keys.get("instances"):
            raise Invalid("`mig: false` cannot have `instances`. Remove one of them.")
        return entry
    if "instances" in keys:
        return _with_instances(entry, keys["instances"])
    if "mig" not in keys:
        raise Invalid("An entry needs `instances` or `mig`, or else `on_demand`.")
    return entry


def _on_demand(value: Any) -> tuple[ProfileName, ...]:
    words = [] if isinstance(value, (Mapping, bool)) else [word for word in name_list(value) if folded(word) != "mig"]
    if not words:
        raise Invalid(f"`on_demand` must list profiles, such as [1g, 2g, 3g, 7g], not {shown(value)}.")
    if len(words) > MAX_COUNT:
        raise Invalid(f"`on_demand` has {len(words)} items; the limit is {MAX_COUNT}.")
    return tuple(map(parse_instance_profile, words))


def _with_instances(entry: Entry, instances: Any) -> Entry:
    if isinstance(instances, str):
        return _with_preset(entry, instances)
    if not isinstance(instances, (Mapping, list, tuple)):
        raise Invalid(f"{shown(instances)} is no layout. Write {_FORMS}; `instances: {{}}` is MIG on and empty.")
    if len(instances) > MAX_COUNT:
        raise Invalid(f"`instances` has {len(instances)} items; the limit is {MAX_COUNT}.")
    if isinstance(instances, Mapping):
        items = [Item(parse_profile(name), _count(count, name)) for name, count in instances.items()]
    else:
        items = [_item(item) for item in instances]
    if sum(item.count is None for item in items) > 1:
        raise Invalid("`max` can be used once in an entry. Give the other profiles a number.")
    if items and all(item.count == 0 for item in items):
        raise Invalid("Every count is 0. To remove every instance, write `instances: {}` or all-enabled.")
    return replace(entry, items=tuple(items), is_counts=isinstance(instances, Mapping))


def _with_preset(entry: Entry, preset: str) -> Entry:
    prefix, _dash, name = folded(preset).partition("-")
    if prefix != "all" or not name:
        raise Invalid(f"{shown(preset)} is no layout. Write {_FORMS}.")
    if name == "disabled":
        return replace(entry, mig=False)
    if name in ("enabled", "balanced"):
        return replace(entry, items=(), balanced=name == "balanced")
    try:
        return replace(entry, items=(Item(parse_profile(name), None),))
    except Invalid:
        raise Invalid(f"{shown(preset)} is no layout. Write {_FORMS}.") from None


def _item(value: Any) -> Item:
    keys = check_keys(value, _ITEM_KEYS, "An instance")
    if "profile" not in keys:
        raise Invalid(f"The instance {shown(value)} needs a `profile`.")
    name = parse_instance_profile(keys["profile"])
    count = _count(keys.get("count", 1), name.text)
    start = None if keys.get("start") is None else whole_number(keys["start"], f"The start of {name.text}", MAX_COUNT)
    if start is not None and count != 1:
        raise Invalid(f"`start` pins one {name.text}, so its `count` must be 1. List each pinned instance.")
    compute = _compute(keys.get("compute"))
    slice_name = None if keys.get("name") is None else parse_slice_name(keys["name"])
    if slice_name and (count != 1 or (compute is not None and len(compute) != 1)):
        raise Invalid(f"The name {slice_name} stands for one device, so give it a count of 1 and one compute instance.")
    return Item(name, count, start, compute, slice_name)


def _compute(value: Any) -> tuple[tuple[Compute, ProfileName | None], ...] | None:
    if value is None or value is True:
        return None
    names = [] if value is False else [word for word in text_list(value) if folded(word) != "mig"]
    if len(names) > MAX_COUNT:
        raise Invalid(f"`compute` has {len(names)} items; the limit is {MAX_COUNT}.")
    return tuple(map(parse_compute, names))


def _count(value: Any, name: Any) -> int | None:
    return None if folded(value) == "max" else whole_number(value, f"The count of {name}, unless `max`,", MAX_COUNT)
