"""AMD GPUs as entries of ansible_facts.gpus."""

from __future__ import annotations

from typing import Any, Sequence

from ..base.holder import Holder, usage
from ..base.host import host_path
from ..base.processes import process_name, process_unit
from ..gpus.dead_gpus import DeadGpu
from ..gpus.exclusion import Exclusion
from ..gpus.listing import GpuFacts, Listing
from ..holders.rule import BusyRule, holders_of
from . import attributes, driver, kfd, sensors
from .holders import all_devices, amd_rule, devices_of
from .listing import device_entries, listed, mib, missing_driver, no_mig
from .model import EXPORTER_UNITS, Card, Device


def amd_listing(excluded: Exclusion, rule: BusyRule) -> Listing:
    cards = driver.snapshot()
    if not cards:
        return Listing([])
    working = [card for card in cards if card.has_driver]
    devices = DeviceFacts(cards, rule)
    entries = [_entry(card, entry, devices) for card, entry in zip(working, listed(working, excluded))]
    unbound = [card for card in cards if not card.has_driver]
    faulty = [card for card in unbound if card not in excluded]
    dead = [
        DeadGpu("amd", card.index, card.pci_address, error=missing_driver([card]), excluded=card not in faulty)
        for card in unbound
    ]
    return Listing(entries, dead, missing_driver(faulty) if faulty else "")


class DeviceFacts:
    """Describes the devices of GPUs, against one look at their holders."""

    def __init__(self, cards: Sequence[Card], rule: BusyRule) -> None:
        self._rule = rule
        self._everywhere = all_devices(cards)
        self._claims = rule.claims() if cards else []
        self.clients = kfd.clients()

    def of(self, card: Card) -> list[dict[str, Any]]:
        return [
            {**entry, **usage([*self._running(device.kfd_id), *holders_of(given, self._everywhere, self._claims)])}
            for entry, device, given in zip(device_entries(card), card.devices, devices_of(card))
        ]

    def used_mib(self, partition: Device) -> int | None:
        """The driver counts memory for the whole GPU, and KFD for each process on each partition."""
        if partition.kfd_id is None:
            return None
        return mib(sum(client.memory_by_device.get(partition.kfd_id, 0) for client in self.clients))

    def _running(self, kfd_id: int | None) -> list[Holder]:
        pids = (client.pid for client in self.clients if kfd_id in client.memory_by_device)
        return self._rule.processes(pid for pid in pids if process_unit(pid) not in EXPORTER_UNITS)


def _entry(card: Card, entry: GpuFacts, devices: DeviceFacts) -> dict[str, Any]:
    directory = attributes.pci_directory(card.pci_address)
    used = mib(attributes.number(directory / "mem_info_vram_used"))
    return {
        **entry,
        "serial": attributes.text(directory / "serial_number"),
        "driver_version": _driver_version(),
        "cuda_version": None,
        "vbios": attributes.text(directory / "vbios_version"),
        "memory_used_mib": used,
        **sensors.readings(directory),
        "processes": _processes(card, devices.clients),
        "partition": {
            "supported": card.partitionable,
            "compute": card.compute,
            "memory": card.memory,
            "available_compute": list(card.valid_modes),
            "available_memory": [
                mode for mode in attributes.words(directory / "available_memory_partition") if mode.startswith("NPS")
            ],
            "expected_devices": card.expected_devices,
        },
        "settings": None,
        "devices": [
            {**entry, "memory_used_mib": devices.used_mib(device) if card.profile else used}
            for device, entry in zip(card.devices, devices.of(card))
        ],
    }


def planned_entries(cards: Sequence[Card]) -> list[dict[str, Any]]:
    """The part of their entries that tells what predicted GPUs will offer."""
    if not cards:
        return []
    devices = DeviceFacts(cards, amd_rule())
    return [{"pci_address": card.pci_address, "mig": no_mig(), "devices": devices.of(card)} for card in cards]


def _driver_version() -> str | None:
    """AMD's packaged driver has a version. The one that comes with the kernel has the kernel's."""
    packaged = attributes.text(host_path("/sys/module/amdgpu/version"))
    return packaged or attributes.text(host_path("/proc/sys/kernel/osrelease"))


def _processes(card: Card, clients: Sequence[kfd.Client]) -> list[dict[str, Any]]:
    own = {device.kfd_id for device in card.devices}
    found = []
    for client in clients:
        sizes = [size for kfd_id, size in client.memory_by_device.items() if kfd_id in own]
        if sizes:
            found.append({"pid": client.pid, "name": process_name(client.pid), "memory_mib": mib(sum(sizes))})
    return found
