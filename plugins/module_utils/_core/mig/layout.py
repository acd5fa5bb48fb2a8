"""The layout language: from what the operator wrote to checked entries, and from a snapshot back to a layout."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Mapping, Sequence

from ..errors import Invalid
from ..selection import Selection, parse_selection
from ..values import as_list, boolean, check_keys, folded, name_list, shown, text_list, whole_number
from .fitting import choose_compute_profile
from .model import Compute, Gpu, Instance
from .names import ProfileName, parse_compute, parse_instance_profile, parse_profile

MAX_COUNT = 64
MAX_ENTRIES = 512

_NVIDIA = 0x10DE
_ENTRY_KEYS = ("gpus", "model", "pci_id", "optional", "mig", "instances", "on_demand")
_ITEM_KEYS = ("profile", "count", "start", "compute")
_FORMS = "all-disabled, all-enabled, all-balanced or all-<profile>, counts such as {3g: 1, 1g: 4}, or a list of entries"


@dataclass(frozen=True)
class Item:
    """So many instances of one profile."""

    name: ProfileName
    count: int | None  # None is `max`.
    start: int | None = None
    compute: tuple[tuple[Compute, ProfileName | None], ...] | None = None  # None is one of full size.


@dataclass(frozen=True)
class Entry:
    selection: Selection = Selection()  # noqa: RUF009 - frozen
    models: tuple[str, ...] = ()
    pci_ids: tuple[tuple[int, int | None], ...] = ()
    optional: bool = False
    mig: bool = True
    items: tuple[Item, ...] | None = None  # None leaves the instances alone.
    balanced: bool = False
    is_counts: bool = False
    on_demand: tuple[ProfileName, ...] = ()  # Any mix of these is converged, and `items` is only the start.

    def admits(self, gpu: Gpu) -> bool:
        """Apply the `model` and `pci_id` filters."""
        by_name = not self.models or any(fnmatchcase(gpu.name.lower(), model) for model in self.models)
        for model in () if by_name else self.models:
            # The driver's names begin with a brand.
            if not model.startswith(("*", "?", "[")) and fnmatchcase(gpu.name.lower().partition(" ")[2], f"{model}*"):
                raise Invalid(
                    f"`model: {model}` is matched against the whole name, so it misses {gpu.label}. "
                    f'Write "*{model.rstrip("*")}*".'
                )
        by_id = not self.pci_ids or any(
            device == gpu.pci_id and subsystem in (None, gpu.pci_subsystem_id) for device, subsystem in self.pci_ids
        )
        return by_name and by_id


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


def parse_pci_id(value: Any) -> tuple[int, int | None]:
    """Read 0xDDDDVVVV with an optional :subsystem. YAML turns an unquoted one into the same number."""
    number = r"(0x[0-9a-f]{1,8}|[1-9][0-9]{0,9})"
    match = re.fullmatch(rf"{number}(?::{number})?", folded(value))
    if match is None:
        raise Invalid(f'{shown(value)} is not a PCI id. Write the device, then the vendor, as in "0x20B710DE".')
    pci_id, subsystem = int(match[1], 0), int(match[2], 0) if match[2] else None
    device, vendor = divmod(pci_id, 0x10000)
    if vendor != _NVIDIA or not 0 < device <= 0xFFFF:
        likely = vendor if device in (0, _NVIDIA) and vendor != _NVIDIA else 0x20B7
        raise Invalid(
            f"The PCI id 0x{pci_id:X} can match no NVIDIA GPU. "
            f'Write the device, then the vendor, as in "0x{likely:04X}{_NVIDIA:04X}".'
        )
    return pci_id, subsystem


def _describe_instance(instance: Instance) -> dict[str, Any]:
    def spelled(part: Compute) -> str | int | None:
        usual = choose_compute_profile(instance.compute_profiles, Compute(part.slices), instance.profile.slices)
        is_usual = usual is None or part.profile_id in (None, usual.id)
        return f"{part.slices}c" if is_usual else part.profile_id

    described = {"profile": instance.profile.name, "start": instance.start}
    compute = list(map(spelled, instance.compute))
    return described if compute == [f"{instance.profile.slices}c"] else {**described, "compute": compute}


def _entry(value: Any) -> Entry:
    keys = check_keys(value, _ENTRY_KEYS, "An entry")
    for key in ("model", "pci_id"):
        if key in keys and not text_list(keys[key]):
            raise Invalid(f"`{key}` is empty. Give a value, or leave the key out to match every GPU.")
    entry = Entry(
        selection=parse_selection(keys.get("gpus", "all")),
        models=tuple(map(folded, as_list(keys.get("model", [])))),
        pci_ids=tuple(map(parse_pci_id, text_list(keys.get("pci_id")))),
        optional=boolean(keys.get("optional", False), "`optional`"),
        mig=boolean(keys.get("mig", True), "`mig`"),
    )
    if "on_demand" in keys:
        entry = replace(entry, on_demand=_on_demand(keys["on_demand"]))
        entry = _with_instances(entry, keys["instances"]) if "instances" in keys else entry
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
    return Item(name, count, start, _compute(keys.get("compute")))


def _compute(value: Any) -> tuple[tuple[Compute, ProfileName | None], ...] | None:
    if value is None or value is True:
        return None
    names = [] if value is False else [word for word in text_list(value) if folded(word) != "mig"]
    if len(names) > MAX_COUNT:
        raise Invalid(f"`compute` has {len(names)} items; the limit is {MAX_COUNT}.")
    return tuple(map(parse_compute, names))


def _count(value: Any, name: Any) -> int | None:
    return None if folded(value) == "max" else whole_number(value, f"The count of {name}, unless `max`,", MAX_COUNT)
