"""How the CDI specs of AMD devices follow a change. amd-ctk numbers the devices of all GPUs in one row."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import ContextManager, Sequence

from ..base.errors import DriverError
from ..base.host import read_text, run
from ..containers.cdi_document import Document, Entry, plain_entry
from ..containers.kept_specs import KeptSpec, KeptSpecs, is_in_use
from ..run import followers
from . import driver
from .model import Card, Device

KIND = "amd.com/gpu"


def following(cards: Sequence[Card]) -> ContextManager[list[str]]:
    """Enter under the host's lock, before these GPUs change. The list gets warnings."""
    return followers.around_write(lambda: withdraw(cards), {followers.AMD_CDI: renew})


def withdraw(cards: Sequence[Card], restoring: bool = False) -> None:
    """The numbers of the devices on all later GPUs shift too."""
    if cards and is_in_use(followers.AMD_CDI):
        host, first = _Amd(), min(card.pci_address for card in cards)
        shifting = [card.pci_address for card in host.cards if card.pci_address >= first]
        KeptSpecs(followers.AMD_CDI, host).withdraw(shifting, restoring=restoring)


def renew() -> list[str]:
    is_kept = followers.specs_record(followers.AMD_CDI).path.exists()
    warnings = KeptSpecs(followers.AMD_CDI, _Amd()).renew() if is_kept else []
    followers.mark_current(followers.AMD_CDI)
    return warnings


class _Amd:
    def __init__(self) -> None:
        self.cards = driver.snapshot()
        self.generated = ""
        self.warnings: list[str] = []
        self.places = {
            device.render_node: f"{card.pci_address}, {card.compute} {device.partition}"
            for card in self.cards
            for device in card.devices
        }
        self._gpus = {
            Device(number, card.devices[0].render_minor + number).render_node: card.pci_address
            for card in self.cards
            if card.devices
            for number in range(max(card.render_nodes, len(card.devices)))
        }

    def gpu_of(self, node: str) -> str | None:
        return self._gpus.get(node)

    def usual_names(self, document: Document) -> tuple[list[str], list[str]]:
        names = [entry.name for entry in document.entries if entry.name == "all" or entry.name.isdigit()]
        return names if document.kind == KIND else [], []

    def usual_entries(self, document: Document, kept: KeptSpec) -> list[Entry]:
        old = [entry for entry in document.entries if entry.name in kept.usual]
        if {node for entry in old for node in entry.nodes if self.gpu_of(node)} == set(self.places):
            return old
        return [next((one for one in old if one[:2] == new[:2]), new) for new in self._new_entries()]

    def _new_entries(self) -> list[Entry]:
        try:
            self.generated = _generate()
            return Document(self.generated).entries
        except DriverError as error:
            self.warnings.append(f"The new entries of {KIND} have only what ROCm needs. {error}")
        cards = sorted(self.cards, key=lambda card: card.pci_address)
        nodes = [device.render_node for card in cards if card.in_kfd for device in card.devices]
        named = {**{str(number): [node] for number, node in enumerate(nodes)}, "all": nodes}
        return [Entry.of(plain_entry(name, [*own, "/dev/kfd"])) for name, own in named.items()]


def _generate() -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "amd.json")  # Up to release 1.2 it takes no other name.
        answer = run(["amd-ctk", "cdi", "generate", f"--output={path}"])
        if answer.returncode != 0:
            raise DriverError(f"`amd-ctk cdi generate` failed: {(answer.stderr or answer.stdout).strip()[-1000:]}")
        return read_text(path) or ""
