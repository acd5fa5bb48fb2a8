"""The devices and processes that KFD, the compute half of amdgpu, knows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from ..base.errors import DriverError
from ..base.host import host_path
from . import attributes
from .model import Device

KFD = "/sys/class/kfd/kfd"
RELEASE_SECONDS = 5  # The driver goes on saying "busy" for a moment after the last process has ended.
VRAM_HEAPS = (1, 2)  # Visible to the CPU, and private.


@dataclass(frozen=True)
class Client:
    """A process that has KFD open."""

    pid: int
    memory_by_device: Mapping[int, int]  # Bytes by KFD id, for the devices on which it has memory or a queue.


def devices_by_gpu() -> dict[str, list[Device]]:
    """The devices of each GPU by its PCI address, in the order of their partitions. The GPUs are in ROCm's order.

    Render nodes cannot be counted instead: the driver makes eight for a GPU in any mode.
    """
    found: dict[str, list[Device]] = {}
    try:
        for node in sorted(host_path(KFD).glob("topology/nodes/[0-9]*"), key=lambda node: int(node.name)):
            properties = _properties(node)
            if properties.get("simd_count"):  # CPUs are nodes too.
                found.setdefault(_pci_address(properties), []).append(_device(node, properties))
    except OSError as error:
        raise DriverError(
            f"The KFD topology cannot be read: {error}. It is rebuilt while a GPU loads or switches, and it is "
            "closed to a job or container that may not use every GPU."
        ) from None
    return {address: sorted(devices, key=lambda device: device.partition) for address, devices in found.items()}


def clients() -> list[Client]:
    directory = host_path(KFD) / "proc"
    try:
        pids = sorted(int(entry.name) for entry in directory.iterdir() if entry.name.isdigit())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise DriverError(f"The processes on AMD GPUs cannot be listed: {error}. Run as root.") from error
    return [Client(pid, _memory_by_device(directory / str(pid))) for pid in pids]


def _pci_address(properties: Mapping[str, int]) -> str:
    location = properties.get("location_id", 0)
    return f"{properties.get('domain', 0):04x}:{location >> 8 & 0xFF:02x}:{location >> 3 & 0x1F:02x}.0"


def _device(node: Path, properties: Mapping[str, int]) -> Device:
    location = properties.get("location_id", 0)
    return Device(
        partition=location >> 28 or location & 0x7,  # In the top four bits, or in place of the PCI function.
        render_minor=properties.get("drm_render_minor", 0),
        kfd_id=attributes.number(node / "gpu_id"),
        uuid=attributes.format_uuid(properties.get("unique_id")),
        xccs=properties.get("num_xcc", 1),
        memory_bytes=_memory_bytes(node),
    )


def _properties(directory: Path) -> dict[str, int]:
    lines = (directory / "properties").read_text(encoding="utf-8").splitlines()
    pairs = (line.partition(" ") for line in lines)
    return {name: int(value) for name, _space, value in pairs if value.strip().isdigit()}


def _memory_bytes(node: Path) -> int | None:
    banks = [_properties(bank) for bank in node.glob("mem_banks/*")]
    return sum(bank.get("size_in_bytes", 0) for bank in banks if bank.get("heap_type") in VRAM_HEAPS) or None


def _memory_by_device(process: Path) -> dict[int, int]:
    try:
        queues, counters = list(process.glob("queues/*/gpuid")), list(process.glob("vram_*"))
    except FileNotFoundError:
        return {}  # It has just ended.
    used = dict.fromkeys(filter(None, map(attributes.number, queues)), 0)
    # A process has a counter for every device that it can see, also for those that it never touches.
    for counter in counters:
        memory = attributes.number(counter)
        if memory:
            used[int(counter.name.partition("_")[2])] = memory
    return used
