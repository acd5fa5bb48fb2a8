"""The AMD GPUs with their devices and topology, and without sensors or holders."""

from __future__ import annotations

from typing import Any, Sequence

from ..base.errors import DriverError
from ..base.host import host_path
from ..gpus.exclusion import Exclusion
from ..gpus.listing import GpuFacts
from . import attributes, driver, names, sensors
from .model import Card

MIB = 1024**2


def amd_gpus(excluded: Exclusion) -> list[GpuFacts]:
    """Every GPU that is not excluded must have a driver."""
    cards = driver.snapshot()
    if faulty := [card for card in cards if not card.has_driver and card not in excluded]:
        raise DriverError(missing_driver(faulty))
    return listed([card for card in cards if card.has_driver], excluded)


def listed(cards: Sequence[Card], excluded: Exclusion) -> list[GpuFacts]:
    product_names = names.product_names([card.pci_address for card in cards]) if cards else {}
    return [_entry(card, product_names[card.pci_address], card in excluded) for card in cards]


def missing_driver(cards: Sequence[Card]) -> str:
    if host_path("/sys/module/amdgpu").exists():
        remedy = "The amdgpu module is loaded, so the kernel log (dmesg) should say why."
    else:
        remedy = "Install the amdgpu driver and load it (modprobe amdgpu)."
    return f"No driver is bound to {', '.join(card.label for card in cards)}. {remedy}"


def device_entries(card: Card) -> list[dict[str, Any]]:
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
            "memory_mib": mib(vram or device.memory_bytes),
            "gpu": card.index,
            "gpu_instance_id": None,
            "compute_instance_id": None,
            "render_node": device.render_node,
        }
        for device in card.devices
    ]


def _entry(card: Card, name: str | None, is_excluded: bool) -> GpuFacts:
    directory = attributes.pci_directory(card.pci_address)
    numa_node = attributes.number(directory / "numa_node")
    return {
        "vendor": "amd",
        "index": card.index,
        "uuid": (card.rocm_uuid if card.profile is None else None) or card.uuid,
        "name": name,
        "pci_address": card.pci_address,
        "pci_id": _pci_id(card, "device", "vendor"),
        "pci_subsystem_id": _pci_id(card, "subsystem_device", "subsystem_vendor"),
        "minor": card.devices[0].render_minor if card.devices else None,
        "memory_total_mib": mib(attributes.number(directory / "mem_info_vram_total")),
        "numa_node": None if numa_node == -1 else numa_node,
        "cpu_affinity": _cpus(attributes.words(directory / "local_cpulist")),
        "links": sensors.links(directory),
        "mig": no_mig(),
        "devices": device_entries(card),
        "excluded": is_excluded,
    }


def no_mig() -> dict[str, Any]:
    return {"supported": False, "enabled": False, "pending": False, "vgpu": False, "profiles": [], "instances": []}


def mib(size: int | None) -> int | None:
    return None if size is None else size // MIB


def _pci_id(card: Card, *files: str) -> str | None:
    directory = attributes.pci_directory(card.pci_address)
    device, vendor = (attributes.number(directory / name, 16) for name in files)
    return None if device is None or vendor is None else f"0x{device:04X}{vendor:04X}"


def _cpus(spans: Sequence[str]) -> list[int] | None:
    bounds = [span.split("-") for span in spans]
    return [cpu for bound in bounds for cpu in range(int(bound[0]), int(bound[-1]) + 1)] or None
