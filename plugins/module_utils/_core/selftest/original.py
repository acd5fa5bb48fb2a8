"""The GPU as it was found: its record, which outlives a kill, and the way back to it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Mapping

from ..errors import Busy, DriverError, GpuError
from ..holders.holder import named, unique
from ..mig.model import Compute, Gpu, Instance
from ..mig.planner import Plan
from ..mig.steps import steps_between
from ..settings.model import COMPUTE_MODE, PERSISTENCE, POWER_LIMIT, Settings
from .bench import Bench

Original = Mapping[str, Any]

_SETTINGS = (PERSISTENCE, POWER_LIMIT, COMPUTE_MODE)


def described(gpu: Gpu, settings: Settings) -> Original:
    """Unlike a layout, it has the positions of compute instances. Names need no record: they stay with their places."""
    instances = [
        {
            "profile": one.profile.name,
            "start": one.start,
            "compute": [
                {"slices": part.slices, "profile_id": part.profile_id, "start": part.start, "id": part.id}
                for part in one.compute
            ],
        }
        # In this order the driver is likeliest to give the same ids again.
        for one in sorted(gpu.instances, key=lambda instance: instance.id or 0)
    ]
    return {
        "gpu": gpu.pci_address,
        "model": gpu.name,
        "mig": gpu.enabled,
        "instances": instances,
        "settings": {key: settings.requested(key) for key in _SETTINGS if settings.requested(key) is not None},
    }


def coming(gpu: Gpu, original: Original) -> dict[str, Any]:
    """What a scheduler will find, as an item of a plan's `coming_gpus`."""
    profiles = {profile.name: profile for profile in gpu.profiles}
    names = [
        profiles[one["profile"]].compute_name(part["slices"]) if one["profile"] in profiles else one["profile"]
        for one in original["instances"]
        for part in one["compute"]
    ]
    return {
        "pci_address": gpu.pci_address,
        "mig": {"enabled": original["mig"], "profiles": list(profiles)},
        "devices": [{"profile": name} for name in (names if original["mig"] else [None])],
    }


def put_back(bench: Bench, original: Original) -> None:
    """The settings come last, since a mode change may reset them, and also if the slices cannot be put back."""
    left = []
    try:
        if original["mig"] and not bench.read().enabled:
            bench.switch_mode(True)  # Its profiles may show only then.
        bench.carry_out(partial(_way_back, original))
    except GpuError as error:
        left.append(str(error))
    for key, value in original["settings"].items():
        try:
            if key != COMPUTE_MODE or not bench.read().enabled:
                bench.set(key, value)
        except GpuError as error:
            left.append(str(error))
    if left:
        raise DriverError(
            f"The GPU is not yet as it was before the selftest. Run the selftest on it again. The cause: {left[0]}",
            changed=True,
            undone=False,
            left=left,
        )


def _way_back(original: Original, gpu: Gpu) -> Plan:
    profiles = {profile.name: profile for profile in gpu.profiles}
    if missing := [one["profile"] for one in original["instances"] if one["profile"] not in profiles]:
        raise DriverError(f"{gpu.label} no longer has the profile {missing[0]}.")
    instances = tuple(
        Instance(profiles[one["profile"]], one["start"], tuple(Compute(**part) for part in one["compute"]))
        for one in original["instances"]
    )
    target = replace(gpu, enabled=original["mig"], pending=original["mig"], instances=instances)
    steps = steps_between(gpu, target)
    if holders := unique(holder for step in steps for holder in (*step.disturbs, *gpu.holders)):
        raise Busy(f"{gpu.label} is held by {named(holders)}.")
    return Plan(gpu, target, steps)
