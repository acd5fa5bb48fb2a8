"""The report's content, which is also its JSON file."""

from __future__ import annotations

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.hostlists import natural_key
from ...module_utils._core.gpus.exclusion import Exclusion
from ...module_utils._core.mig.goals import layout_goals
from ...module_utils._core.mig.layout import parse_layout
from ...module_utils._core.mig.planner import plan_gpu, without_holders
from ...module_utils._core.nvidia.facts import from_facts, gpu_entry
from .._device_rows import state_of
from .._fleet_facts import Entry
from .._fleet_reading import Reading
from .._rollout.batches import signs_of_omission
from .changes import host_changes, layout_changes, name_changes, partition_changes, setting_changes
from .last_change import change_entry

VERSION = 1
UNMANAGED = "unmanaged"

# What a dead GPU's driver would have told.
_UNKNOWN = {
    **dict.fromkeys(("serial", "memory_total_mib", "processes", "devices", "wanted", "wanted_settings", "on_demand")),
    "mig": dict.fromkeys(("supported", "enabled", "pending", "profiles", "instances")),
}


def fleet_report(readings: Sequence[Reading], time: datetime) -> dict[str, Any]:
    hosts = [_host(found) for found in sorted(readings, key=lambda found: natural_key(found.host.lower()))]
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
                UNMANAGED: (UNMANAGED,),
            }.items()
        },
        "profiles": _profiles(in_service),
    }
    return {"version": VERSION, "time": time.isoformat(timespec="seconds"), "totals": totals, "hosts": hosts}


def _host(found: Reading) -> dict[str, Any]:
    mig_drift, wanted_amd = _mig_drift(found), _wanted_amd(found.amd_plan)
    gpus = []
    for gpu in found.gpus:
        address = gpu["pci_address"]
        if gpu["vendor"] == "amd":
            wanted, changes = wanted_amd.get(address), list(partition_changes(gpu, found.amd_plan))
        else:
            wanted, changes = mig_drift.get(address, (None, []))
            changes += setting_changes(gpu, found.settings_plan)
        gpus.append(
            {
                **gpu,
                "dead": False,
                "wanted": wanted,
                "changes": changes,
                "blocked": _is_blocked(gpu, found, has_changes=bool(changes)),
                "wanted_settings": found.settings_plan.get("wanted", {}).get(address),
                "on_demand": found.on_demand.get(address),
            }
        )
    gpus += [{**_UNKNOWN, **gpu, "dead": True, "changes": [], "blocked": False} for gpu in found.dead_gpus]
    notes = list(found.mig_plan.get("notes", ()))
    status, summary, obstacle = _standing(found)
    return {
        "name": found.host,
        "status": status,
        "summary": "; ".join([summary, *notes]),
        "gpus": sorted(gpus, key=lambda gpu: (gpu["vendor"] != "nvidia", gpu["index"] is None, gpu["index"] or 0)),
        "changes": host_changes(found),
        "obstacle": obstacle,
        "warnings": _warnings(found),
        "last_change": change_entry(found.host, found.last_change),
        "notes": list(dict.fromkeys([*notes, *found.amd_plan.get("notes", ()), *found.settings_plan.get("notes", ())])),
    }


def _standing(found: Reading) -> tuple[str, str, str | None]:
    """Give the host's status and summary, and what stands in the way of `apply`."""
    refusal = found.host_plans.refusal if found.host_plans else None
    if found.status not in ("converged", "differs"):
        return found.status, found.summary, " ".join(filter(None, (found.summary, refusal)))
    if refusal:
        return "invalid", refusal, refusal
    if found.host_plans and found.host_plans.is_unmanaged:
        return UNMANAGED, "the inventory wants nothing of it", None
    return found.status, found.summary, None


def _warnings(found: Reading) -> list[str]:
    if not found.host_plans or found.status in ("broken", "invalid"):
        return []  # Its plans are incomplete, and one whose GPUs are all dead would pass for a host without cards.
    warnings = [" ".join(str(warning).split()) for plan in found.plans for warning in plan.get("warnings", ())]
    warnings += [f"{sign[0].upper()}{sign[1:]}." for sign in signs_of_omission(found.host_plans)]
    return [warning for warning in dict.fromkeys(warnings) if warning != found.host_plans.refusal]


def _is_blocked(gpu: Entry, found: Reading, has_changes: bool) -> bool:
    if gpu["vendor"] == "amd":
        return has_changes and found.amd_plan.get("status") == "busy"
    is_held_up = found.settings_plan.get("status") == "busy" and any(setting_changes(gpu, found.settings_plan))
    return is_held_up or gpu["index"] in found.mig_plan.get("busy_gpus", ())


def _mig_drift(found: Reading) -> dict[str, tuple[dict[str, Any], list[str]]]:
    """Give the wanted layout and the changes of each GPU whose layout or names drift, by PCI address."""
    planned, actions = _planned_mig(found.mig_plan)
    drift = {}
    for gpu in found.gpus:
        if after := planned.get(gpu["pci_address"]):
            own = [action for action in actions if action["gpu"] == after["index"]]
            if changes := [*layout_changes(own), *name_changes(gpu, after)]:
                drift[gpu["pci_address"]] = _wanted_layout(after["mig"]), changes
    return drift


def _planned_mig(plan: Mapping[str, Any]) -> tuple[dict[str, Entry], list[Mapping[str, Any]]]:
    """Give every GPU as `apply` would leave it, by PCI address, and the actions that lead there."""
    if "planned_gpus" not in plan:
        return {}, []
    planned, actions = list(plan["planned_gpus"]), list(plan["actions"])
    blocked = set(plan["busy_gpus"]).difference(plan["changing_gpus"])
    if blocked:
        # The host has no plan for a GPU that is skipped or protected, and that GPU drifts all the same.
        gpus = list(map(from_facts, plan["gpus"]))
        goals = layout_goals(parse_layout(plan["entries"]), gpus, Exclusion())
        blocked &= goals.keys()  # One that is only to get back what it lost has no goal.
        later = [plan_gpu(without_holders(gpu), goals[gpu.index]) for gpu in gpus if gpu.index in blocked]
        planned += [gpu_entry(one.after) for one in later]
        actions += [step.as_dict() for one in later for step in one.steps]
    return {gpu["pci_address"]: gpu for gpu in planned}, actions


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
    order = sorted(counts, key=lambda key: (key[0] is None, natural_key((key[0] or key[1] or "").lower())))
    columns = ("total", "idle", "busy", "room")
    return [{"profile": key[0], "model": key[1], **{name: counts[key][name] for name in columns}} for key in order]
