"""The report's content, which is also its JSON file."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any, Mapping, Sequence

from ...module_utils._core.mig.facts import from_facts, gpu_entry
from ...module_utils._core.mig.goals import layout_goals
from ...module_utils._core.mig.layout import parse_layout
from ...module_utils._core.mig.planner import plan_gpu, without_holders
from .._device_rows import state_of
from .._fleet_facts import Entry
from .._fleet_reading import Reading

VERSION = 1


def fleet_report(readings: Sequence[Reading], time: datetime) -> dict[str, Any]:
    hosts = [_host(found) for found in sorted(readings, key=lambda found: _natural(found.host))]
    gpus = [gpu for host in hosts for gpu in host["gpus"]]
    in_service = [gpu for gpu in gpus if not gpu.get("excluded")]
    states = Counter(state_of(device) for gpu in in_service for device in gpu["devices"] or ())
    totals = {
        "hosts": len(hosts),
        "gpus": len(gpus),
        "devices": sum(states.values()),
        "idle": states["idle"],
        "busy": states["busy"],
        **{
            key: [host["name"] for host in hosts if host["status"] in statuses]
            for key, statuses in {
                "drifting": ("differs", "busy"),
                "faulty": ("invalid", "broken"),
                "unreachable": ("unreachable",),
            }.items()
        },
        "profiles": _profiles(in_service),
    }
    return {"version": VERSION, "time": time.isoformat(timespec="seconds"), "totals": totals, "hosts": hosts}


def _host(found: Reading) -> dict[str, Any]:
    wanted = {**_wanted_mig(found.mig_plan), **_wanted_amd(found.amd_plan)}
    gpus = [
        {
            **gpu,
            "wanted": wanted.get(gpu["pci_address"]),
            "wanted_settings": found.settings_plan.get("wanted", {}).get(gpu["pci_address"]),
            "on_demand": found.mig_plan.get("on_demand", {}).get(gpu["pci_address"]),
        }
        for gpu in found.gpus
    ]
    summary = "; ".join([found.summary, *found.mig_plan.get("notes", ())])
    return {"name": found.host, "status": found.status, "summary": summary, "gpus": gpus}


def _wanted_mig(plan: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give the wanted layout of each GPU that drifts, by PCI address."""
    if "planned_gpus" not in plan:
        return {}
    planned = [gpu for gpu in plan["planned_gpus"] if gpu["index"] in plan["changing_gpus"]]
    blocked = set(plan["busy_gpus"]).difference(plan["changing_gpus"])
    if blocked:
        # The host has no plan for a GPU that is skipped or protected, and that GPU drifts all the same.
        gpus = list(map(from_facts, plan["gpus"]))
        goals = layout_goals(parse_layout(plan["entries"]), gpus)
        free = [without_holders(gpu) for gpu in gpus if gpu.index in blocked]
        planned += [gpu_entry(plan_gpu(gpu, goals[gpu.index]).after) for gpu in free]
    return {gpu["pci_address"]: _wanted_layout(gpu["mig"]) for gpu in planned}


def _wanted_amd(plan: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    modes = {action["pci_address"]: action["after"] for action in plan.get("actions", ())}
    return {
        gpu["pci_address"]: {
            "mode": modes[gpu["pci_address"]],
            "instances": [{"profile": device["profile"]} for device in gpu["devices"] if device["profile"]] or None,
        }
        for gpu in plan.get("planned_gpus", ())
    }


def _wanted_layout(mig: Entry) -> dict[str, Any]:
    instances = [
        {
            **{key: instance[key] for key in ("profile", "name", "start", "size")},
            "compute_instances": [
                {"profile": part["profile"], "slices": part["slices"]} for part in instance["compute_instances"]
            ],
        }
        for instance in mig["instances"]
    ]
    is_listed = mig["enabled"] and mig["profiles"]
    return {"mode": "MIG" if mig["enabled"] else "whole", "instances": instances if is_listed else None}


def _profiles(gpus: Sequence[Entry]) -> list[dict[str, Any]]:
    """Total the slices by profile, and whole GPUs by model. `room` is how many more would fit, of that one alone."""
    counts: dict[tuple[str | None, str | None], Counter[str]] = defaultdict(Counter)
    for gpu in gpus:
        for device in gpu["devices"] or ():
            model = None if device["profile"] else gpu["name"] or gpu["vendor"]
            counts[device["profile"], model].update(("total", state_of(device)))
        for profile in gpu["mig"]["profiles"] or () if gpu["mig"]["enabled"] else ():
            if profile["free"]:
                counts[profile["name"], None]["room"] += profile["free"]
    order = sorted(counts, key=lambda key: (key[0] is None, _natural(key[0] or key[1] or "")))
    columns = ("total", "idle", "busy", "room")
    return [{"profile": key[0], "model": key[1], **{name: counts[key][name] for name in columns}} for key in order]


def _natural(name: str) -> list[Any]:
    """Sort node2 before node10."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split("([0-9]+)", name.lower()))]
