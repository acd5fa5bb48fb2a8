"""The shortest layouts that a host has already. Positions are left to the boot record."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..amd.model import Card
from ..base.errors import GpuError
from ..base.hostlists import compress
from ..gpus.exclusion import Exclusion
from ..mig.goals import layout_goals
from ..mig.host_plan import HostPlan
from ..mig.layout import describe_layout, parse_layout
from ..nvidia.model import Gpu

Entry = Mapping[str, Any]


def mig_layout(gpus: Sequence[Gpu], excluded: Exclusion) -> Any:
    """The shortest layout that keeps the GPUs as they are. None for a host without MIG."""
    gpus = [replace(gpu, pending=gpu.enabled) for gpu in gpus]
    capable = [gpu for gpu in gpus if gpu.supported and gpu not in excluded]
    entries = _entries({gpu.index: _mig_entry(gpu) for gpu in capable})
    if len(entries) != 1:
        return entries or None
    profiles = sorted({instance.profile.name for gpu in capable for instance in gpu.instances})
    presets = ["all-disabled", "all-enabled", *(f"all-{name}" for name in profiles), "all-balanced"]
    counts = entries[0].get("instances")
    longer = counts if isinstance(counts, Mapping) and counts else entries
    return next((preset for preset in presets if _is_met(preset, gpus, excluded)), longer)


def amd_layout(cards: Sequence[Card], excluded: Exclusion) -> Any:
    switchable = [card for card in cards if card.partitionable and card.compute and card not in excluded]
    entries = _entries({card.index: {"compute": card.compute} for card in switchable})
    return entries[0]["compute"] if len(entries) == 1 else entries or None


def _entries(by_index: Mapping[int, Entry]) -> list[Entry]:
    """The commonest state is for every GPU, and the others are exceptions to it."""
    alike: dict[str, list[int]] = {}
    for index, entry in by_index.items():
        alike.setdefault(json.dumps(entry), []).append(index)
    groups = sorted(alike.values(), key=lambda indexes: -len(indexes))
    return [
        {**({"gpus": selection(indexes)} if position else {}), **by_index[indexes[0]]}
        for position, indexes in enumerate(groups)
    ]


def selection(indexes: Sequence[int]) -> Any:
    return list(indexes) if len(indexes) < 3 else compress(map(str, indexes)).strip("[]")


def _mig_entry(gpu: Gpu) -> Entry:
    if not gpu.enabled:
        return {"mig": False}
    described = describe_layout([gpu])[0]["instances"]
    counts = Counter((item["profile"], json.dumps(item.get("compute"))) for item in described if "name" not in item)
    named = [{key: item[key] for key in item if key != "start"} for item in described if "name" in item]
    if not named and not any("compute" in item for item in described):
        return {"instances": {profile: count for (profile, _compute), count in sorted(counts.items(), reverse=True)}}
    items = [
        {"profile": profile, "count": count if count > 1 else None, "compute": json.loads(compute)}
        for (profile, compute), count in sorted(counts.items(), reverse=True)
    ]
    return {"instances": named + [{key: value for key, value in item.items() if value is not None} for item in items]}


def _is_met(layout: str, gpus: Sequence[Gpu], excluded: Exclusion) -> bool:
    with suppress(GpuError):
        host = HostPlan(gpus, lambda found: layout_goals(parse_layout(layout), found, excluded))
        return not (host.plans or host.renamings or host.busy)
    return False
