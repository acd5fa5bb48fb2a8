"""The names that operators give to slices. The driver knows none, so the host keeps them, by each slice's place."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Sequence

from ..base.errors import Invalid
from ..base.records import Record
from ..base.values import clean, shown
from .model import Gpu

RECORD = Record("names", version=1)
LONGEST = 63

_CDI_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_.:-]*[A-Za-z0-9])?")
# In `protect` and in container engines these stand for something else.
_TAKEN = re.compile(
    r"[0-9]+(?:[:.-][0-9]+)*|(?:GPU|MIG)-.*|(?i:(?:gpu|mig)-[0-9a-f]+(?:-.*)?|all|none|null|true|false)"
)


def is_slice_name(text: str) -> bool:
    return len(text) <= LONGEST and bool(_CDI_NAME.fullmatch(text)) and not _TAKEN.fullmatch(text)


def parse_slice_name(value: Any) -> str:
    if not is_slice_name(clean(value)):
        raise Invalid(
            f"{shown(value)} cannot name a slice. Use up to {LONGEST} letters, digits and _ . : - with a letter or "
            "digit at each end, and nothing that reads as an index, a UUID, `all` or `none`."
        )
    return clean(value)


def with_names(gpu: Gpu) -> Gpu:
    """A name stands for one device, so an instance that has been divided since has none."""
    names = {(one["profile"], one["start"]): name for name, one in _stored().items() if one["gpu"] == gpu.pci_address}
    instances = (
        replace(instance, name=names.get((instance.profile.name, instance.start)))
        if len(instance.compute) == 1
        else instance
        for instance in gpu.instances
    )
    return replace(gpu, instances=tuple(instances))


def store(gpus: Sequence[Gpu]) -> None:
    """Record the names that these GPUs have. Other GPUs keep theirs, unless one of these has taken it."""
    stored, addresses = _stored(), {gpu.pci_address for gpu in gpus}
    names = {name: place for name, place in stored.items() if place["gpu"] not in addresses}
    for gpu in gpus:
        for instance in (instance for instance in gpu.instances if instance.name):
            names[str(instance.name)] = {
                "gpu": gpu.pci_address,
                "profile": instance.profile.name,
                "start": instance.start,
            }
    if not names:
        if stored:
            RECORD.remove()
    elif names != stored:
        RECORD.write({"names": names})


def _stored() -> dict[str, dict[str, Any]]:
    return (RECORD.read() or {}).get("names", {})


def names_elsewhere(address: str) -> set[str]:
    return {name for name, place in _stored().items() if place["gpu"] != address}
