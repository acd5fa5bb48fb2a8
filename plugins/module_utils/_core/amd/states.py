"""AMD GPUs as the history holds them, by PCI address."""

from __future__ import annotations

from typing import Iterable

from ..run.parts import AMD, GpuState
from .model import Card


def amd_states(cards: Iterable[Card]) -> dict[str, GpuState]:
    return {
        card.pci_address: GpuState(index=card.index, model="AMD", parts={AMD: card.compute})
        for card in cards
        if card.partitionable and card.compute
    }
