"""GPUs that their driver cannot identify, and what the kernel still knows of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Collection, Sequence

from ..base.host import host_path, read_text
from .selection import Identified


@dataclass(frozen=True)
class DeadGpu:
    """What is not known is None."""

    vendor: str
    index: int | None = None
    pci_address: str | None = None
    uuid: str | None = None
    name: str | None = None
    error: str = ""
    excluded: bool = False

    @property
    def label(self) -> str:
        if self.index is None:
            return f"GPU {self.pci_address}"
        return f"GPU {self.index} ({self.pci_address})" if self.pci_address else f"GPU {self.index}"


def nvidia_cards() -> list[DeadGpu]:
    """Every card that the kernel module has, dead or not, in PCI order. The site can tell the module to hide some."""
    cards = []
    for path in sorted(host_path("/proc/driver/nvidia/gpus").glob("*/information")):
        fields = dict(re.findall(r"^([^:\n]+):[ \t]*(.*)$", read_text(path) or "", re.MULTILINE))
        uuid = re.match(r"GPU-[0-9a-f][0-9a-f-]+", fields.get("GPU UUID", ""))
        name = None if fields.get("Model") == "Unknown" else fields.get("Model")
        if "Yes" not in (fields.get("GPU Excluded"), fields.get("Blacklisted")):
            cards.append(DeadGpu("nvidia", None, path.parent.name, uuid[0] if uuid else None, name))
    return cards


def dead_nvidia_gpus(unreadable: Collection[int], gpus: Sequence[Identified]) -> list[DeadGpu]:
    """The cards beside `gpus`. NVML tells only their indexes, which are in PCI order, and the kernel the rest."""
    alive = {gpu.pci_address for gpu in gpus}
    cards = [card for card in nvidia_cards() if card.pci_address not in alive]
    if len(cards) == len(unreadable):
        return [replace(card, index=index) for card, index in zip(cards, sorted(unreadable))]
    # One side lacks a card, so no pair is certain.
    return cards if len(cards) > len(unreadable) else [DeadGpu("nvidia", index) for index in sorted(unreadable)]


def nvidia_labels(unreadable: Collection[int], gpus: Sequence[Identified]) -> dict[int, str]:
    """How a message names each GPU that cannot be read."""
    known = {gpu.index: gpu.label for gpu in dead_nvidia_gpus(unreadable, gpus)} if unreadable else {}
    return {index: known.get(index, f"GPU {index}") for index in unreadable}
