"""The report as a page, as JSON and as CSV."""

from __future__ import annotations

import json
from typing import Any, Iterator, Mapping

from ...module_utils._core.base.holder import described
from .._device_rows import device_columns, gpu_columns
from .._fleet_facts import Entry
from .._spreadsheet import csv_text
from .changes import counted
from .page import page_text

PAGE = "index.html"

_COLUMNS = (
    *("host", "status", "vendor", "gpu", "model", "profile", "size", "state", "memory_mib", "uuid", "selector"),
    *("render_node", "gpu_uuid", "pci_address", "driver_version", "gpu_processes", "wanted", "summary", "name"),
    *("holders", "excluded", "changes", "serial", "memory_used_mib", "gpu_error", "warnings", "last_run"),
)


def report_files(report: Mapping[str, Any]) -> dict[str, str]:
    return {
        PAGE: page_text(report),
        "report.json": json.dumps(report) + "\n",
        "devices.csv": csv_text(_COLUMNS, _rows(report)),
    }


def headline(totals: Mapping[str, Any]) -> str:
    kinds = ("drifting", "faulty", "unreachable", "unmanaged")
    troubles = "".join(f", {len(totals[key])} {key}" for key in kinds if totals[key])
    return (
        f"Hosts: {totals['hosts']}{troubles}. GPUs: {totals['gpus']}. "
        f"Devices: {totals['devices']}, {totals['idle']} idle, {totals['busy']} busy."
    )


def _processes(gpu: Entry) -> str:
    return ", ".join(f"{process['name'] or 'process'} ({process['pid']})" for process in gpu.get("processes") or ())


def _rows(report: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """One row for each device. A GPU or host without any still gets one, so that nothing drops out of sight."""
    for host in report["hosts"]:
        about_host = {"host": host["name"], "status": host["status"], "warnings": " ".join(host["warnings"])}
        about_host["last_run"] = host["last_change"] and host["last_change"]["run"]
        if host["status"] != "converged":
            about_host["summary"] = host["summary"]
        if not host["gpus"]:
            yield about_host
        for gpu in host["gpus"]:
            about_gpu = {**about_host, **gpu_columns(gpu), "gpu_processes": _processes(gpu), "wanted": _wanted(gpu)}
            about_gpu.update(excluded="true" if gpu.get("excluded") else "false", changes="; ".join(gpu["changes"]))
            for device in gpu["devices"] or ():
                yield {**about_gpu, **device_columns(device), "holders": described(device["holders"])}
            if not gpu["devices"]:
                yield {**about_gpu, "state": "dead", "gpu_error": gpu["error"]} if gpu["dead"] else about_gpu


def _wanted(gpu: Entry) -> str | None:
    if gpu["wanted"] is None:
        return None
    return counted(instance["profile"] for instance in gpu["wanted"]["instances"] or ()) or gpu["wanted"]["mode"]
