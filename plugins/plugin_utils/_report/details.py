"""What the page's script searches, and shows when a GPU or a cell is opened. What is empty is left out, for size."""

from __future__ import annotations

from typing import Any, Mapping

from ...module_utils._core.containers.named_spec import KIND
from .._fleet_facts import Entry
from .bars import Cell
from .settings import settings_in_words
from .view import GpuView, HostView


def host_details(host: HostView) -> dict[str, Any]:
    run = _known({"run": host.last_change and host.last_change.run})
    gpus = list(map(_gpu_details, host.gpus))
    return {"name": host.name, "status": host.status, "marks": host.marks, **run, "gpus": gpus}


def _gpu_details(view: GpuView) -> dict[str, Any]:
    gpu = view.entry
    partition = gpu.get("partition") or {}
    return _known(
        {
            "index": gpu["index"],
            "model": view.model,
            "vendor": gpu["vendor"],
            "marks": view.marks,
            "uuid": gpu["uuid"],
            "pci": gpu["pci_address"],
            "serial": gpu.get("serial"),
            "error": gpu.get("error"),
            "memory": gpu["memory_total_mib"],
            "used": gpu.get("memory_used_mib"),
            "driver": gpu.get("driver_version"),
            "modes": ", ".join(filter(None, (partition.get("compute"), partition.get("memory")))),
            "settings": list(settings_in_words(gpu).values()),
            "onDemand": gpu["on_demand"],
            "others": _other_processes(gpu),
            "wanted": sorted({cell.state for cell in view.wanted}),
            "cells": list(map(_cell_details, view.present)),
        }
    )


def _other_processes(gpu: Entry) -> list[str]:
    """Those that are no slice's holder, such as monitors."""
    holders = (holder for device in gpu["devices"] or () for holder in device["holders"])
    held = {holder["id"] for holder in holders if holder["kind"] == "process"}
    others = (process for process in gpu.get("processes") or () if str(process["pid"]) not in held)
    return [f"{process['name'] or 'process'} ({process['pid']})" for process in others]


def _cell_details(cell: Cell) -> dict[str, Any]:
    device = cell.device or {}
    return _known(
        {
            "state": cell.state,
            "inService": cell.in_service,
            "profile": device.get("profile"),
            "whole": (bool(device) and not device["profile"]) or None,
            "name": cell.name,
            "cdi": cell.name and f"{KIND}={cell.name}",
            "uuid": device.get("uuid"),
            "selector": device.get("selector"),
            "node": device.get("render_node"),
            "memory": device.get("memory_mib"),
            "used": device.get("memory_used_mib"),
            "holders": list(map(_known, device.get("holders", ()))),
            "room": list(cell.room),
        }
    )


def _known(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [])}
