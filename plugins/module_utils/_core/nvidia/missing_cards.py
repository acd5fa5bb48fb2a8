"""A card that NVML no longer counts, which also gives the later cards its index."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, Sequence

from ..base.errors import DriverError
from ..gpus.dead_gpus import nvidia_cards
from ..gpus.exclusion import ADVICE, Exclusion
from .gpu_filter import GpuFilter
from .model import Gpu


def refuse_missing_cards(
    filters: Iterable[GpuFilter], gpus: Sequence[Gpu], stored: Mapping[str, Any] | None, excluded: Exclusion
) -> None:
    """`stored` is a boot record, which still has a card that the kernel has lost."""
    alive = {gpu.pci_address for gpu in gpus}
    dead = [card for card in nvidia_cards() if card.pci_address not in alive] if gpus else []
    for card in (card for card in dead if not excluded.covers(card, gpus)):
        raise DriverError(f"The kernel has {card.label}, and NVML cannot open it. See `dmesg`. {ADVICE}")
    # With as many cards as on record, they have only moved.
    recorded = stored["gpus"] if stored and len(stored["gpus"]) > len(alive) else ()
    known = sorted(alive.union(recorded, (str(card.pci_address) for card in dead)))
    indexes = {name for one in filters for name in one.selection.names or ()}
    for gpu in gpus if len(known) > len(alive) else ():
        if str(gpu.index) in indexes and known.index(gpu.pci_address) != gpu.index:
            raise DriverError(
                f"The index {gpu.index} now means the GPU at {gpu.pci_address}, since a card before it is gone. "
                "Name this host's GPUs by PCI address in `gpus`."
            )
