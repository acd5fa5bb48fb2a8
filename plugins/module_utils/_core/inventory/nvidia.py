"""The NVIDIA entries of `ansible_facts.gpus`: each snapshot with its sensors and links."""

from __future__ import annotations

import os
from ctypes import c_ulong, sizeof
from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..base.errors import DriverError
from ..base.host import host_path, read_text
from ..base.processes import process_name
from ..gpus.dead_gpus import dead_nvidia_gpus, nvidia_labels
from ..gpus.exclusion import Exclusion
from ..gpus.listing import Listing
from ..gpus.selection import pci_address
from ..holders.nvidia import mark
from ..holders.rule import BusyRule
from ..nvidia.driver import MIB, Driver
from ..nvidia.facts import gpu_entry
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml, NvmlError, optional_session, text
from ..settings.driver import read_settings

_GPU_SENSOR = 0
_GRAPHICS_CLOCK, _MEMORY_CLOCK = 0, 2
_MOST_LINKS = 36
_LINK_PEERS = {0: "gpu", 1: "npu", 2: "switch"}
_UNKNOWN_PERFORMANCE = 32
_UNLISTED = "The kernel has this card, and NVML cannot open it: see `dmesg`, and reboot the host."


def nvidia_facts(excluded: Exclusion, rule: BusyRule | None = None) -> list[dict[str, Any]]:
    """List the NVIDIA GPUs for a plan, which needs no serial number and no slice's memory. All must be readable."""
    with optional_session() as nvml:
        if not nvml:
            return []
        gpus, problems = _read(nvml)
        return Listing(
            _entries(nvml, gpus, problems, excluded, rule or BusyRule()), error=_error(gpus, problems, excluded)
        ).complete()


def nvidia_listing(excluded: Exclusion, rule: BusyRule) -> Listing:
    with optional_session() as nvml:
        if not nvml:
            return Listing([])
        gpus, problems = _read(nvml)
        entries = [_with_details(nvml, entry) for entry in _entries(nvml, gpus, problems, excluded, rule)]
    dead = [
        replace(
            card,
            error=_UNLISTED if card.index is None else problems[card.index],
            excluded=excluded.covers(card, gpus),
        )
        for card in dead_nvidia_gpus(problems.keys() - {gpu.index for gpu in gpus}, gpus)
    ]
    unlisted = [f"{card.label}: {card.error}" for card in dead if card.index is None and not card.excluded]
    return Listing(entries, dead, " ".join(filter(None, [_error(gpus, problems, excluded), *unlisted])))


def _read(nvml: Nvml) -> tuple[list[Gpu], dict[int, str]]:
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


def _error(gpus: Sequence[Gpu], problems: Mapping[int, str], excluded: Exclusion) -> str:
    healthy = [gpu for gpu in gpus if gpu.index not in problems]
    labels = nvidia_labels(problems, healthy)
    return " ".join(f"{labels[index]}: {problems[index]}" for index in excluded.faults(problems, healthy))


def _entries(
    nvml: Nvml, gpus: Sequence[Gpu], problems: Mapping[int, str], excluded: Exclusion, rule: BusyRule
) -> list[dict[str, Any]]:
    entries = []
    for gpu in mark(gpus, rule):
        readings = _readings(nvml, Driver(nvml).handle(gpu.index), gpu)
        entry = {**gpu_entry(gpu), **readings, "excluded": gpu in excluded}
        entries.append(_without_contents(entry) if gpu.index in problems else entry)
    return entries


def _with_details(nvml: Nvml, entry: dict[str, Any]) -> dict[str, Any]:
    handle = Driver(nvml).handle(entry["index"])

    def used_mib(device: Mapping[str, Any]) -> int | None:
        if not device["profile"]:
            return entry["memory_used_mib"]
        # A GPU's handle gives the sum of its slices, and only a slice's own handle gives its share.
        position = (device["selector"] or "").partition(":")[2]
        own = nvml.reading("DeviceGetMigDeviceHandleByIndex", handle, int(position)) if position else None
        memory = None if own is None else nvml.reading("DeviceGetMemoryInfo", own)
        return memory.used // MIB if memory else None

    devices = entry["devices"] and [{**device, "memory_used_mib": used_mib(device)} for device in entry["devices"]]
    return {**entry, "serial": text(nvml.reading("DeviceGetSerial", handle) or "") or None, "devices": devices}


def _without_contents(entry: dict[str, Any]) -> dict[str, Any]:
    """What the driver refused to tell is null, never empty."""
    if entry["mig"]["enabled"]:
        return {**entry, "processes": None, "devices": None, "mig": {**entry["mig"], "instances": None}}
    return {**entry, "processes": None, "devices": [{**device, "busy": None} for device in entry["devices"]]}


def _readings(nvml: Nvml, handle: Any, gpu: Gpu) -> dict[str, Any]:
    def read(name: str, *arguments: Any) -> Any:
        value = nvml.reading(f"DeviceGet{name}", handle, *arguments)
        return text(value) if isinstance(value, bytes) else value

    memory, load, performance = read("MemoryInfo"), read("UtilizationRates"), read("PerformanceState")
    cuda = nvml.reading("SystemGetCudaDriverVersion")
    processes = [
        {"pid": process.pid, "name": process_name(process.pid), "memory_mib": process.memory_mib}
        for process in gpu.processes or ()
    ]
    return {
        "driver_version": text(nvml.call("SystemGetDriverVersion")),
        "cuda_version": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        "vbios": read("VbiosVersion"),
        "memory_used_mib": memory.used // MIB if memory else None,
        "utilization_percent": load.gpu if load else None,
        "temperature_c": read("Temperature", _GPU_SENSOR),
        "power_w": _watts(read("PowerUsage")),
        "power_limit_w": _watts(read("EnforcedPowerLimit") or read("PowerManagementLimit")),
        "settings": _settings(nvml, gpu),
        "fan_percent": read("FanSpeed"),
        "performance_level": None if performance in (None, _UNKNOWN_PERFORMANCE) else f"P{performance}",
        "clocks": {"graphics_mhz": read("ClockInfo", _GRAPHICS_CLOCK), "memory_mhz": read("ClockInfo", _MEMORY_CLOCK)},
        "numa_node": _numa_node(gpu, read("NumaNodeId")),
        "cpu_affinity": _cpus(read("CpuAffinity", (os.cpu_count() or 1) // (8 * sizeof(c_ulong)) + 1)),
        "links": {
            "pcie_generation": read("CurrPcieLinkGeneration"),
            "pcie_width": read("CurrPcieLinkWidth"),
            "nvlinks": [_link(nvml, handle, link) for link in range(_MOST_LINKS) if read("NvLinkState", link)],
        },
        "processes": None if gpu.processes is None else processes,
    }


def _settings(nvml: Nvml, gpu: Gpu) -> dict[str, Any] | None:
    try:
        return read_settings(nvml, gpu).as_facts()
    except NvmlError:
        return None


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else round(milliwatts / 1000, 1)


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
