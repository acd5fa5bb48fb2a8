"""The holders of AMD devices, and who stands in the way of a switch."""

from __future__ import annotations

from typing import Any, Sequence

from ..base.errors import Busy
from ..base.holder import Holder, is_waitable, named, unique
from ..base.processes import pids_with_open, process_name
from ..base.waiting import attempts
from ..holders.claim import Device
from ..holders.protection import refuse_mistyped
from ..holders.rule import BusyRule, holders_of
from . import kfd
from .model import Card
from .planner import Switch


def amd_rule(
    protect: Any = None, services: Any = None, earlier: Sequence[str] = (), is_reverting: bool = False
) -> BusyRule:
    return BusyRule(protect, services or (), earlier, is_reverting)


def devices_of(card: Card) -> list[Device]:
    model = "AMD" if card.profile is None else None
    return [
        Device("amd", card.index, (card.uuid, one.uuid), (one.render_node,), True, model, card.pci_address)
        for one in card.devices
    ]


def all_devices(cards: Sequence[Card]) -> list[Device]:
    return [device for card in cards for device in devices_of(card)]


def refuse_if_busy(switches: Sequence[Switch], cards: Sequence[Card], rule: BusyRule) -> None:
    if not switches:
        return
    everywhere, claims = all_devices(cards), rule.claims()
    devices = all_devices([switch.card for switch in switches])
    refuse_mistyped(rule.protections, everywhere, devices)
    # The driver refuses while any process has KFD open, on whichever GPU. It would not refuse for a job that
    # has only a render node open, such as a video encoder, but the switch would break that job.
    pids = _kfd_pids() | pids_with_open(*(node for device in devices for node in device.nodes))
    given = (holder for device in devices for holder in holders_of(device, everywhere, claims))
    holders: Sequence[Holder] = unique((*rule.processes(sorted(pids)), *given))
    if holders:
        raise Busy(
            f"Cannot switch {', '.join(map(str, switches))}. In use by: {named(holders)}. "
            "No process may use any AMD GPU of the host during a switch. Let the jobs end; the amd_partition "
            "role stops the units in `amd_partition_services`.",
            holders=list(map(str, holders)),
            waitable=is_waitable(holders),
        )


def _kfd_pids() -> set[int]:
    """KFD lists a process for a moment after its end, as when the exporter has just been stopped."""
    for _attempt in attempts(kfd.RELEASE_SECONDS, pause=0.2):
        pids = {client.pid for client in kfd.clients()}
        if all(map(process_name, pids)):
            break
    return pids
