"""Decides which GPUs to switch. Pure: the module, the plan and the boot unit all go through it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.errors import DriverError, Invalid
from ..gpus.exclusion import Exclusion
from .layout import Entry, deciding_entries
from .model import WHOLE, Card

_OUT_OF_NODES = (
    "The usual cause is a kernel that has run out of DRM nodes: look for `Skip xcp node` in dmesg. Use a "
    "kernel with room for more than 64, unload another DRM driver such as the BMC's, or choose a coarser mode."
)


@dataclass(frozen=True)
class Switch:
    card: Card
    mode: str

    def action(self) -> dict[str, Any]:
        card = self.card
        return {"gpu": card.index, "pci_address": card.pci_address, "before": card.compute, "after": self.mode}

    @property
    def lacks_render_nodes(self) -> bool:
        """Whether the mode seems to need more nodes than there are. Some kernels do not number them in a row."""
        return 0 < self.card.render_nodes < (self.card.partitions_in(self.mode) or 0)

    @property
    def is_certain(self) -> bool:
        count = self.card.partitions_in(self.mode)
        return self.card.modes_are_certain and count is not None and not self.lacks_render_nodes

    def __str__(self) -> str:
        return f"{self.card.label} from {self.card.compute} to {self.mode}"


@dataclass(frozen=True)
class Plan:
    modes: Mapping[str, str]  # By PCI address, for every GPU whose mode the layout decides.
    switches: tuple[Switch, ...]
    warnings: tuple[str, ...] = ()

    def outcome(self, cards: Sequence[Card]) -> list[Card]:
        """Predict the host's GPUs after the switches."""
        return [card.switched_to(self.modes.get(card.pci_address, card.compute)) for card in cards]

    @property
    def provisional(self) -> bool:
        """Whether the driver may yet refuse a mode, or the number of devices is not known."""
        return not all(switch.is_certain for switch in self.switches)


def make_plan(entries: Sequence[Entry], cards: Sequence[Card], excluded: Exclusion) -> Plan:
    """Validate the whole host, and raise for the first thing that stands in the way."""
    wanted = [
        (card, entry.compute) for card, entry in deciding_entries(entries, cards, excluded) if _applies(card, entry)
    ]
    for card, mode in wanted:
        _check(card, mode)
    switches = tuple(Switch(card, mode) for card, mode in wanted if card.compute != mode)
    warnings = [
        f"{switch.card.label} may show only {switch.card.render_nodes} of {switch.card.partitions_in(switch.mode)} "
        f"devices in {switch.mode}, as /dev/dri has no more nodes for it. The change would then be undone. "
        f"{_OUT_OF_NODES}"
        for switch in switches
        if switch.lacks_render_nodes
    ]
    if entries and cards and not wanted:
        warnings.append("The AMD layout matches no GPU that can be partitioned on this host.")
    return Plan({card.pci_address: mode for card, mode in wanted}, switches, tuple(warnings))


def plan_teardown(cards: Sequence[Card], excluded: Exclusion) -> Plan:
    """Make whole every GPU whose memory mode lets it be."""
    split = [card for card in cards if card.partitionable and card.compute != WHOLE and card not in excluded]
    for card in split:
        _check_answers(card)
    switches = tuple(Switch(card, WHOLE) for card in split if WHOLE in card.valid_modes)
    warnings = tuple(
        f"{card.label} stays in {card.compute}: its memory mode {card.memory} does not allow {WHOLE}. "
        "Set the memory mode to NPS1 by hand."
        for card in split
        if WHOLE not in card.valid_modes
    )
    return Plan({switch.card.pci_address: WHOLE for switch in switches}, switches, warnings)


def shortfall(card: Card) -> str:
    """Say what a GPU lacks, and what usually causes that."""
    remedy = _OUT_OF_NODES if card.devices else "KFD has lost the GPU: see dmesg, and reload amdgpu or reboot."
    expected = card.expected_devices or "several"
    return f"{card.label} is in {card.compute} but shows {len(card.devices)} of {expected} devices. {remedy}"


def _applies(card: Card, entry: Entry) -> bool:
    if not card.has_driver:
        raise DriverError(
            f"No driver is bound to {card.label}, so it cannot be set to {entry.compute}. "
            "Load amdgpu, see in dmesg why it failed, or add the GPU to `gpu_exclude`."
        )
    if card.partitionable:
        return True
    if entry.gpus.is_all or entry.compute == (card.compute or WHOLE):
        return False
    why = f"is in {card.compute}, which only its hypervisor can change" if card.compute else "has no compute modes"
    raise Invalid(f"{card.label} cannot be set to {entry.compute}: it {why}. Leave it out of `gpus`.")


def _check(card: Card, mode: str) -> None:
    _check_answers(card)
    if mode == card.compute:
        if card.is_short:
            raise DriverError(shortfall(card))
    elif mode not in card.valid_modes:
        memory = f" in memory mode {card.memory}" if card.memory else ""
        other_memory = " To use it, first change the memory mode by hand." if mode in card.offered_modes else ""
        raise Invalid(
            f"{card.label} cannot be set to {mode}{memory}. Valid modes: {', '.join(card.valid_modes)}.{other_memory}"
        )


def _check_answers(card: Card) -> None:
    if card.compute is None or not card.valid_modes:
        raise DriverError(f"{card.label} does not tell its compute mode, as during a reset. See dmesg, and try again.")
