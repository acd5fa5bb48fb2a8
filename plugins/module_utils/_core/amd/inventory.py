"""AMD GPUs as entries of ansible_facts.gpus."""

from __future__ import annotations

from typing import Any, Sequence

from ..base.holder import Holder, usage
from ..base.host import host_path
from ..base.processes import process_name, process_unit
from ..gpus.dead_gpus import DeadGpu
from ..gpus.exclusion import Exclusion
from ..gpus.listing import Listing
from ..holders.rule import BusyRule, holders_of
from . import attributes, driver, kfd, names, sensors
from .holders import all_devices, amd_rule, devices_of
from .model import EXPORTER_UNITS, Card, Device

MIB = 1024**2


def amd_facts(excluded: Exclusion, rule: BusyRule | None = None) -> list[dict[str, Any]]:
    """One entry for each GPU. All that are not excluded must have a driver."""
    return amd_listing(excluded, rule or amd_rule()).complete()


def amd_listing(excluded: Exclusion, rule: BusyRule) -> Listing:
    cards = driver.snapshot()
    if not cards:
        return Listing([])
    working = [card for card in cards if card.has_driver]
    devices = DeviceFacts(cards, rule)
    product_names = names.product_names([card.pci_address for card in working])
    entries = [_entry(card, product_names[card.pci_address], devices, excluded) for card in working]
    unbound = [card for card in cards if not card.has_driver]
    faulty = [card for card in unbound if card not in excluded]
    dead = [
        DeadGpu("amd", card.index, card.pci_address, error=_missing_driver([card]), excluded=card not in faulty)
        for card in unbound
    ]
    return Listing(entries, dead, _missing_driver(faulty) if faulty else "")


def _missing_driver(cards: Sequence[Card]) -> str:
    if host_path("/sys/module/amdgpu").exists():
        remedy = "The amdgpu module is loaded, so the kernel log (dmesg) should say why."
    else:
        remedy = "Install the amdgpu driver and load it (modprobe amdgpu)."
    return f"No driver is bound to {', '.join(card.label for card in cards)}. {remedy}"


class DeviceFacts:
    """Describes the devices of GPUs, against one look at their holders."""

    def __init__(self, cards: Sequence[Card], rule: BusyRule) -> None:
        self._rule = rule
        self._everywhere = all_devices(cards)
        self._claims = rule.claims() if cards else []
        self.clients = kfd.clients()

    def of(self, card: Card) -> list[dict[str, Any]]:
        whole = card.profile is None
        # Before ROCm 7 all partitions of a GPU have one id, which then names none of them.
        distinct = len({device.uuid for device in card.devices}) == len(card.devices)
        vram = attributes.number(attributes.pci_directory(card.pci_address) / "mem_info_vram_total") if whole else None
        return [
            {
                "uuid": card.rocm_uuid if whole else device.uuid if distinct else None,
                "profile": card.profile,
                "name": None,
                "selector": str(card.index) if whole else f"{card.index}:{device.partition}",
                "memory_mib": _mib(vram or device.memory_bytes),
                **usage([*self._running(device.kfd_id), *holders_of(given, self._everywhere, self._claims)]),
                "gpu": card.index,
                "gpu_instance_id": None,
                "compute_instance_id": None,
                "render_node": device.render_node,
            }
            for device, given in zip(card.devices, devices_of(card))
        ]

    def used_mib(self, partition: Device) -> int | None:
        """The driver counts memory for the whole GPU, and KFD for each process on each partition."""
        if partition.kfd_id is None:
            return None
        return _mib(sum(client.memory_by_device.get(partition.kfd_id, 0) for client in self.clients))

    def _running(self, kfd_id: int | None) -> list[Holder]:
        pids = (client.pid for client in self.clients if kfd_id in client.memory_by_device)
        return self._rule.processes(pid for pid in pids if process_unit(pid) not in EXPORTER_UNITS)


def _entry(card: Card, name: str | None, devices: DeviceFacts, excluded: Exclusion) -> dict[str, Any]:
    directory = attributes.pci_directory(card.pci_address)
    numa_node = attributes.number(directory / "numa_node")
    used = _mib(attributes.number(directory / "mem_info_vram_used"))
    return {
        "vendor": "amd",
        "index": card.index,
        "uuid": (card.rocm_uuid if card.profile is None else None) or card.uuid,
        "name": name,
        "serial": attributes.text(directory / "serial_number"),
        "pci_address": card.pci_address,
        "pci_id": _pci_id(card, "device", "vendor"),
        "pci_subsystem_id": _pci_id(card, "subsystem_device", "subsystem_vendor"),
        "minor": card.devices[0].render_minor if card.devices else None,
        "driver_version": _driver_version(),
        "cuda_version": None,
        "vbios": attributes.text(directory / "vbios_version"),
        "memory_total_mib": _mib(attributes.number(directory / "mem_info_vram_total")),
        "memory_used_mib": used,
        **sensors.readings(directory),
        "numa_node": None if numa_node == -1 else numa_node,
        "cpu_affinity": _cpus(attributes.words(directory / "local_cpulist")),
        "links": sensors.links(directory),
        "processes": _processes(card, devices.clients),
        "mig": _no_mig(),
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
        "excluded": card in excluded,
    }


def planned_entries(cards: Sequence[Card]) -> list[dict[str, Any]]:
    """The part of their entries that tells what predicted GPUs will offer."""
    if not cards:
        return []
    devices = DeviceFacts(cards, amd_rule())
    return [{"pci_address": card.pci_address, "mig": _no_mig(), "devices": devices.of(card)} for card in cards]


def _no_mig() -> dict[str, Any]:
    return {"supported": False, "enabled": False, "pending": False, "vgpu": False, "profiles": [], "instances": []}


def _mib(size: int | None) -> int | None:
    return None if size is None else size // MIB


def _pci_id(card: Card, *files: str) -> str | None:
    directory = attributes.pci_directory(card.pci_address)
    device, vendor = (attributes.number(directory / name, 16) for name in files)
    return None if device is None or vendor is None else f"0x{device:04X}{vendor:04X}"


def _driver_version() -> str | None:
    """AMD's packaged driver has a version. The one that comes with the kernel has the kernel's."""
    packaged = attributes.text(host_path("/sys/module/amdgpu/version"))
    return packaged or attributes.text(host_path("/proc/sys/kernel/osrelease"))


def _cpus(spans: Sequence[str]) -> list[int] | None:
    bounds = [span.split("-") for span in spans]
    return [cpu for bound in bounds for cpu in range(int(bound[0]), int(bound[-1]) + 1)] or None


def _processes(card: Card, clients: Sequence[kfd.Client]) -> list[dict[str, Any]]:
    own = {device.kfd_id for device in card.devices}
    found = []
    for client in clients:
        sizes = [size for kfd_id, size in client.memory_by_device.items() if kfd_id in own]
        if sizes:
            found.append({"pid": client.pid, "name": process_name(client.pid), "memory_mib": _mib(sum(sizes))})
    return found
