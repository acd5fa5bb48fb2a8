"""What `apply` would do, from the plans' actions. Each phrase completes "apply would"."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Iterator, Mapping, Sequence

from ...module_utils._core.mig import steps
from .._fleet_facts import Entry
from .._fleet_reading import Reading
from .settings import SETTING_NAMES, setting_value

_MODES = {steps.ENABLE: "turn MIG on", steps.DISABLE: "turn MIG off", steps.CANCEL: "cancel the pending MIG mode"}
_INSTANCES = {
    steps.DESTROY_COMPUTE: ("destroy", "slice"),
    steps.DESTROY_INSTANCE: ("destroy", "GPU instance"),
    steps.CREATE_INSTANCE: ("create", "GPU instance"),
    steps.CREATE_COMPUTE: ("create", "slice"),
}
_LEFTOVERS = {
    "lost": "put back what an earlier run lost",
    "services": "start the services that were left stopped",
    "interrupted": "finish an interrupted run",
}


def host_changes(found: Reading) -> list[str]:
    """The changes that belong to no GPU."""
    plans = {"MIG": found.mig_plan, "the AMD modes": found.amd_plan, "the settings": found.settings_plan}
    boot = [f"update the boot unit of {part}" for part, plan in plans.items() if "boot" in plan.get("drift", ())]
    drift = {kind for plan in plans.values() for kind in plan.get("drift", ())}
    return boot + [phrase for kind, phrase in _LEFTOVERS.items() if kind in drift]


def layout_changes(actions: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Of one GPU. Slices that come or go with their GPU instance are not named again."""
    whole = {(action["action"], action.get("start")) for action in actions}
    follows = {steps.DESTROY_COMPUTE: steps.DESTROY_INSTANCE, steps.CREATE_COMPUTE: steps.CREATE_INSTANCE}
    own = [action for action in actions if (follows.get(action["action"]), action.get("start")) not in whole]
    for kind in dict.fromkeys(action["action"] for action in own):
        if kind in _MODES:
            yield _MODES[kind]
            continue
        verb, noun = _INSTANCES[kind]
        profiles = [action["profile"] for action in own if action["action"] == kind]
        several = f"{len(profiles)} {noun}s ({counted(profiles)})"
        yield f"{verb} {several if len(profiles) > 1 else f'1 {noun} ({profiles[0]})'}"


def name_changes(gpu: Entry, planned: Entry) -> Iterator[str]:
    """Of the slices that stay. A new one comes with its name."""
    present = {(one["profile"], one["start"]): one["name"] for one in gpu["mig"]["instances"] or ()}
    for instance in planned["mig"]["instances"]:
        after = instance["name"]
        before = present.get((instance["profile"], instance["start"]), after)
        if before and after and before != after:
            yield f"rename the slice {before} to {after}"
        elif after and not before:
            yield f"give the name {after} to a {instance['profile']} slice"
        elif before and not after:
            yield f"take the name {before} off its slice"


def setting_changes(gpu: Entry, plan: Mapping[str, Any]) -> Iterator[str]:
    for action in plan.get("actions", ()):
        if action["gpu"] == gpu["index"]:
            before, after = (setting_value(action["setting"], action[side]) for side in ("before", "after"))
            yield f"change {SETTING_NAMES[action['setting']]} from {before} to {after}"
    if any(gpu["pci_address"] in entry["gpus"] for entry in plan.get("ecc_entries", ())):
        yield "reboot the host for ECC to take effect"


def partition_changes(gpu: Entry, plan: Mapping[str, Any]) -> Iterator[str]:
    for action in plan.get("actions", ()):
        if action["pci_address"] == gpu["pci_address"]:
            yield f"switch from {action['before']} to {action['after']}"


def counted(profiles: Iterable[str]) -> str:
    return ", ".join(f"{count} x {profile}" for profile, count in Counter(profiles).items())
