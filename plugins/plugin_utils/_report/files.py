"""The report as a page, as JSON and as CSV."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, Mapping

import jinja2

from .._device_rows import device_columns, gpu_columns
from .._fleet_facts import Entry
from .._spreadsheet import csv_text
from .bars import present_bar, wanted_bar

PAGE = "index.html"

_COLUMNS = (
    *("host", "status", "vendor", "gpu", "model", "profile", "size", "state", "memory_mib", "uuid", "selector"),
    *("render_node", "gpu_uuid", "pci_address", "driver_version", "gpu_processes", "wanted", "summary", "name"),
)
_BADGES = {"differs": "drift", "busy": "drift, blocked", "converged": ""}


def report_files(report: Mapping[str, Any]) -> dict[str, str]:
    return {
        PAGE: _page(report),
        "report.json": json.dumps(report) + "\n",
        "devices.csv": csv_text(_COLUMNS, _rows(report)),
    }


def headline(totals: Mapping[str, Any]) -> str:
    troubles = "".join(f", {len(totals[key])} {key}" for key in ("drifting", "faulty", "unreachable") if totals[key])
    return (
        f"Hosts: {totals['hosts']}{troubles}. GPUs: {totals['gpus']}. "
        f"Devices: {totals['devices']}, {totals['idle']} idle, {totals['busy']} busy."
    )


def _page(report: Mapping[str, Any]) -> str:
    template, style, script = (
        Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("page.html.j2", "page.css", "page.js")
    )
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(template).render(
        report=report,
        totals=report["totals"],
        badges=_BADGES,
        present_bar=present_bar,
        wanted_bar=wanted_bar,
        processes=_processes,
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _processes(gpu: Entry) -> str:
    return ", ".join(f"{process['name'] or 'process'} ({process['pid']})" for process in gpu.get("processes") or ())


def _rows(report: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """One row for each device. A GPU or host without any still gets one, so that nothing drops out of sight."""
    for host in report["hosts"]:
        about_host = {"host": host["name"], "status": host["status"]}
        if host["status"] != "converged":
            about_host["summary"] = host["summary"]
        if not host["gpus"]:
            yield about_host
        for gpu in host["gpus"]:
            about_gpu = {**about_host, **gpu_columns(gpu), "gpu_processes": _processes(gpu), "wanted": _wanted(gpu)}
            for device in map(device_columns, gpu["devices"] or ()):
                yield {**about_gpu, **device}
            if not gpu["devices"]:
                yield about_gpu


def _wanted(gpu: Entry) -> str | None:
    if gpu["wanted"] is None:
        return None
    counts = Counter(instance["profile"] for instance in gpu["wanted"]["instances"] or ())
    return ", ".join(f"{count} x {profile}" for profile, count in counts.items()) or gpu["wanted"]["mode"]
