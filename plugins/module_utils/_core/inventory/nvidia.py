"""The NVIDIA entries of `ansible_facts.gpus`: each GPU with its sensors and holders."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

from ..base.processes import process_name
from ..gpus.dead_gpus import dead_nvidia_gpus
from ..gpus.exclusion import Exclusion
from ..gpus.listing import Listing
from ..holders.nvidia import mark
from ..holders.rule import BusyRule
from ..nvidia.driver import MIB, Driver
from ..nvidia.listing import faults_in_words, identified, listed
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml, NvmlError, optional_session, text
from ..settings.driver import read_settings

_GPU_SENSOR = 0
_GRAPHICS_CLOCK, _MEMORY_CLOCK = 0, 2
_UNKNOWN_PERFORMANCE = 32
_UNLISTED = "The kernel has this card, and NVML cannot open it: see `dmesg`, and reboot the host."


def nvidia_listing(excluded: Exclusion, rule: BusyRule) -> Listing:
    with optional_session() as nvml:
        if not nvml:
            return Listing([])
        gpus, problems = identified(nvml)
        entries = [_entry(nvml, gpu, gpu.index in problems, excluded) for gpu in mark(gpus, rule)]
    dead = [
        replace(
            card,
            error=_UNLISTED if card.index is None else problems[card.index],
            excluded=excluded.covers(card, gpus),
        )
        for card in dead_nvidia_gpus(problems.keys() - {gpu.index for gpu in gpus}, gpus)
    ]
    unlisted = [f"{card.label}: {card.error}" for card in dead if card.index is None and not card.excluded]
    return Listing(entries, dead, " ".join(filter(None, [faults_in_words(gpus, problems, excluded), *unlisted])))


def _entry(nvml: Nvml, gpu: Gpu, is_unread: bool, excluded: Exclusion) -> dict[str, Any]:
    entry, handle = listed(nvml, gpu, is_unread, excluded), Driver(nvml).handle(gpu.index)

    def read(name: str, *arguments: Any) -> Any:
        value = nvml.reading(f"DeviceGet{name}", handle, *arguments)
        return text(value) if isinstance(value, bytes) else value

    def with_use(device: Mapping[str, Any]) -> dict[str, Any]:
        # A GPU's handle gives the sum of its slices, and only a slice's own handle gives its share.
        position = (device["selector"] or "").partition(":")[2]
        own = read("MigDeviceHandleByIndex", int(position)) if position else None
        return {**device, "memory_used_mib": _used_mib(nvml, own if device["profile"] else handle)}

    load, performance = read("UtilizationRates"), read("PerformanceState")
    processes = [
        {"pid": process.pid, "name": process_name(process.pid), "memory_mib": process.memory_mib}
        for process in gpu.processes or ()
    ]
    return {
        **entry,
        "serial": read("Serial") or None,
        "devices": entry["devices"] and list(map(with_use, entry["devices"])),
        "driver_version": text(nvml.call("SystemGetDriverVersion")),
        "cuda_version": nvml.cuda_version(),
        "vbios": read("VbiosVersion"),
        "memory_used_mib": _used_mib(nvml, handle),
        "utilization_percent": load.gpu if load else None,
        "temperature_c": read("Temperature", _GPU_SENSOR),
        "power_w": _watts(read("PowerUsage")),
        "power_limit_w": _watts(read("EnforcedPowerLimit") or read("PowerManagementLimit")),
        "settings": _settings(nvml, gpu),
        "fan_percent": read("FanSpeed"),
        "performance_level": None if performance in (None, _UNKNOWN_PERFORMANCE) else f"P{performance}",
        "clocks": {"graphics_mhz": read("ClockInfo", _GRAPHICS_CLOCK), "memory_mhz": read("ClockInfo", _MEMORY_CLOCK)},
        "processes": None if is_unread or gpu.processes is None else processes,
    }


def _used_mib(nvml: Nvml, handle: Any) -> int | None:
    memory = None if handle is None else nvml.reading("DeviceGetMemoryInfo", handle)
    return memory.used // MIB if memory else None


def _settings(nvml: Nvml, gpu: Gpu) -> dict[str, Any] | None:
    try:
        return read_settings(nvml, gpu).as_facts()
    except NvmlError:
        return None


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else round(milliwatts / 1000, 1)
