"""The NVIDIA GPUs with their devices and topology, and without sensors or holders."""

from __future__ import annotations

import os
from ctypes import c_ulong, sizeof
from typing import Any, Mapping, Sequence, cast

from ..base.errors import DriverError
from ..base.host import host_path, read_text
from ..gpus.dead_gpus import nvidia_labels
from ..gpus.exclusion import Exclusion
from ..gpus.listing import GpuFacts
from ..gpus.selection import pci_address
from .driver import Driver
from .facts import gpu_entry
from .model import Gpu
from .nvml import Nvml, optional_session, text

_MOST_LINKS = 36
_LINK_PEERS = {0: "gpu", 1: "npu", 2: "switch"}


def nvidia_gpus(excluded: Exclusion) -> list[GpuFacts]:
    """Every GPU that is not excluded must be readable."""
    with optional_session() as nvml:
        if not nvml:
            return []
        gpus, problems = identified(nvml)
        if error := faults_in_words(gpus, problems, excluded):
            raise DriverError(error)
        return [listed(nvml, gpu, gpu.index in problems, excluded) for gpu in gpus]


def identified(nvml: Nvml) -> tuple[list[Gpu], dict[int, str]]:
    """Give the GPUs that can at least be identified, and by index why any GPU cannot be read in full."""
    driver = Driver(nvml)
    gpus, problems = [], {}
    for index in driver.indexes():
        try:
            gpus.append(driver.identify(index))
            gpus[-1] = driver.with_contents(gpus[-1])
        except DriverError as error:
            problems[index] = str(error)
    return gpus, problems


def faults_in_words(gpus: Sequence[Gpu], problems: Mapping[int, str], excluded: Exclusion) -> str:
    healthy = [gpu for gpu in gpus if gpu.index not in problems]
    labels = nvidia_labels(problems, healthy)
    return " ".join(f"{labels[index]}: {problems[index]}" for index in excluded.faults(problems, healthy))


def listed(nvml: Nvml, gpu: Gpu, is_unread: bool, excluded: Exclusion) -> GpuFacts:
    """One GPU's entry. What the driver refused to tell is null, never empty."""
    entry, handle = gpu_entry(gpu), Driver(nvml).handle(gpu.index)
    if is_unread and gpu.enabled:
        entry.update(devices=None, mig={**entry["mig"], "instances": None})
    elif is_unread:
        entry.update(devices=[{**device, "busy": None} for device in entry["devices"]])

    def read(name: str, *arguments: Any) -> Any:
        return nvml.reading(f"DeviceGet{name}", handle, *arguments)

    return {
        **cast(GpuFacts, entry),
        "excluded": gpu in excluded,
        "numa_node": _numa_node(gpu, read("NumaNodeId")),
        "cpu_affinity": _cpus(read("CpuAffinity", (os.cpu_count() or 1) // (8 * sizeof(c_ulong)) + 1)),
        "links": {
            "pcie_generation": read("CurrPcieLinkGeneration"),
            "pcie_width": read("CurrPcieLinkWidth"),
            "nvlinks": [_link(nvml, handle, link) for link in range(_MOST_LINKS) if read("NvLinkState", link)],
        },
    }


def _numa_node(gpu: Gpu, own_node: int | None) -> int | None:
    """Prefer the node that the GPU hangs off. NVML answers only where its memory is a node of its own."""
    node = read_text(host_path(f"/sys/bus/pci/devices/{gpu.pci_address}/numa_node")) or ""
    return int(node) if node.isdigit() else own_node


def _cpus(words: Any) -> list[int] | None:
    bits = 8 * sizeof(c_ulong)
    if words is None:
        return None
    return [bits * position + bit for position, word in enumerate(words) for bit in range(bits) if word >> bit & 1]


def _link(nvml: Nvml, handle: Any, link: int) -> dict[str, Any]:
    peer = nvml.reading("DeviceGetNvLinkRemotePciInfo", handle, link)
    return {
        "link": link,
        "remote_type": _LINK_PEERS.get(nvml.reading("DeviceGetNvLinkRemoteDeviceType", handle, link)),
        "remote_pci_address": pci_address(text(peer.busId)) if peer else None,
    }
