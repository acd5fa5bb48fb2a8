"""One flat row for each device of a fleet."""

from __future__ import annotations

import re
from typing import Any

from ._fleet_facts import Entry, Fleet, reading_facts_of

_STATES = {True: "busy", False: "idle", None: "unknown"}
_GPU_READINGS = ("serial", "driver_version", "numa_node", "utilization_percent", "temperature_c", "power_w")


def device_rows(fleet: Fleet) -> list[dict[str, Any]]:
    rows = []
    for host, gpus in fleet.items():
        with reading_facts_of(host):
            for gpu in gpus:
                shared = {"host": host, **gpu_columns(gpu)}
                rows += [{**shared, **device_columns(device)} for device in gpu["devices"] or ()]
    return rows


def gpu_columns(gpu: Entry) -> dict[str, Any]:
    return {
        "vendor": gpu["vendor"],
        "gpu": gpu["index"],
        "model": gpu["name"],
        "gpu_uuid": gpu["uuid"],
        "pci_address": gpu["pci_address"],
        **{key: gpu.get(key) for key in _GPU_READINGS},
        "gpu_processes": [process["name"] or str(process["pid"]) for process in gpu.get("processes") or ()],
    }


def device_columns(device: Entry) -> dict[str, Any]:
    size = re.match(r"([0-9]+c\.)?[0-9]+g", device["profile"] or "")
    return {
        **{key: device[key] for key in ("uuid", "profile", "selector", "memory_mib", "busy")},
        "name": device.get("name"),
        "size": size[0] if size else None,
        "state": state_of(device),
        **{
            key: device.get(key) for key in ("memory_used_mib", "gpu_instance_id", "compute_instance_id", "render_node")
        },
    }


def state_of(device: Entry) -> str:
    return _STATES[device["busy"]]
