"""Finds AMD GPUs in sysfs and sets their compute mode. This is the only code that writes to the driver."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ..base.host import host_path
from . import attributes, kfd
from .model import MAX_PARTITIONS, MODES, Card, Device

VENDOR_ID = 0x1002
PROCESSOR_VENDOR_ID = 0x1022
VGA_CLASS = 0x0300
GPU_CLASSES = (0x03, 0x12)  # Display controllers, and accelerators such as the MI300.
MODE_FILE = "current_compute_partition"

# Linux 6.12 lists every mode that the dies allow, whatever the memory mode. Drivers that have this file list
# only what they accept, which on newer GPUs is more than the table below.
SUPPORTED_MODES_FILE = "compute_partition_config/supported_xcp_configs"
MODES_BY_MEMORY = {"NPS1": MODES, "NPS2": ("DPX",), "NPS4": ("TPX", "QPX", "CPX")}


def snapshot() -> list[Card]:
    """The host's AMD GPUs in PCI order. One without a driver keeps its place, so that no index shifts."""
    directories = [path for path in sorted(host_path(attributes.PCI_DEVICES).glob("*")) if _is_gpu(path)]
    if not directories:
        return []
    devices = kfd.devices_by_gpu()
    cards = [_read_card(index, path, devices.get(path.name, [])) for index, path in enumerate(directories)]

    # A GPU that has lost devices shows too few dies. Others of its model show the true number, and that is even.
    models = [attributes.text(path / "device") for path in directories]
    xccs = dict.fromkeys(models, 0)
    for model, card in zip(models, cards):
        seen = sum(device.xccs for device in card.devices)
        xccs[model] = max(xccs[model], seen + seen % 2 if seen > 1 else seen)
    return [replace(card, xccs=xccs[model] or None) for model, card in zip(models, cards)]


def set_compute_mode(card: Card, mode: str) -> None:
    """Switch at once. The driver's answer is the errno of the OSError."""
    descriptor = os.open(attributes.pci_directory(card.pci_address) / MODE_FILE, os.O_WRONLY)
    try:
        os.write(descriptor, f"{mode}\n".encode())
    finally:
        os.close(descriptor)


def _is_gpu(directory: Path) -> bool:
    if attributes.number(directory / "vendor", 16) != VENDOR_ID:
        return False
    pci_class = attributes.number(directory / "class", 16) or 0
    if pci_class >> 16 not in GPU_CLASSES:
        return False
    bound = _bound_driver(directory)
    if bound is None:
        # Hosts with other GPUs often leave their processor's graphics without a driver. That is no fault.
        return not (pci_class >> 8 == VGA_CLASS and _is_part_of_processor(directory))
    # A GPU that is bound to another driver, such as vfio-pci for a guest, is not this host's to use.
    return bound == "amdgpu"


def _is_part_of_processor(directory: Path) -> bool:
    functions = directory.parent.glob(f"{directory.stem}.*")
    return any(attributes.number(function / "vendor", 16) == PROCESSOR_VENDOR_ID for function in functions)


def _bound_driver(directory: Path) -> str | None:
    try:
        return os.path.basename(os.readlink(directory / "driver"))
    except OSError:
        return None


def _read_card(index: int, directory: Path, devices: list[Device]) -> Card:
    if _bound_driver(directory) is None:
        return Card(index, directory.name, has_driver=False)
    compute = attributes.text(directory / MODE_FILE)
    memory = attributes.text(directory / "current_memory_partition")
    list_file = directory / "available_compute_partition"
    offer = attributes.words(list_file)
    listed = tuple(mode for mode in MODES if mode in offer)
    supported = attributes.words(directory / SUPPORTED_MODES_FILE)
    allowed = MODES if supported else MODES_BY_MEMORY.get(memory or "", MODES)
    # A list that cannot be read, as during a reset, does not say "Not supported".
    partitionable = bool(listed) or (list_file.exists() and not offer)
    if not devices and not partitionable:
        # KFD leaves out GPUs that it cannot compute on. They still have a render node.
        nodes = sorted(directory.glob("drm/renderD*"))
        devices = [Device(0, int(node.name[len("renderD") :])) for node in nodes[:1]]
    return Card(
        index=index,
        pci_address=directory.name,
        uuid=attributes.format_uuid(attributes.number(directory / "unique_id", 16)),
        partitionable=partitionable,
        compute=compute if compute in MODES else None,
        memory=memory if memory and memory.startswith("NPS") else None,
        offered_modes=tuple(mode for mode in MODES if mode in offer + supported),
        valid_modes=tuple(mode for mode in listed if mode in allowed or mode == compute),
        modes_are_certain=bool(supported) or memory in MODES_BY_MEMORY,
        devices=tuple(devices),
        render_nodes=_count_render_nodes(devices[0]) if devices and partitionable else len(devices),
    )


def _count_render_nodes(first: Device) -> int:
    """Count a GPU's render nodes. The driver makes them in a row as it loads, until the kernel has none left."""
    nodes = (Device(number, first.render_minor + number).render_node for number in range(MAX_PARTITIONS))
    return sum(host_path(node).exists() for node in nodes)
