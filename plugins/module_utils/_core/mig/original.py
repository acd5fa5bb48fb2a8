"""An NVIDIA GPU as it was before a write, a reboot or a selftest: its record, and what it takes to get back."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..base.errors import Busy, DriverError, GpuError
from ..base.holder import named, unique
from ..base.records import Record
from ..nvidia.model import Compute, Gpu, Instance
from ..nvidia.nvml import Nvml
from ..nvidia.slice_names import names_elsewhere
from ..run import interrupted
from ..run.parts import MIG, Parts
from ..run.runs import Run
from ..settings.driver import read_settings
from ..settings.model import COMPUTE_MODE, PERSISTENCE, POWER_LIMIT, Settings
from ..settings.planner import is_off_default
from .planner import Plan
from .steps import steps_between

# There from just before a reboot of ours until that reboot.
REBOOT = Record("reboot", version=1, folder="/run/slicewise")
SETTINGS = (PERSISTENCE, POWER_LIMIT, COMPUTE_MODE)

Entry = Mapping[str, Any]


def described(gpu: Gpu, settings: Settings | None, keys: Sequence[str] = SETTINGS) -> Parts:
    """The GPU's parts for the record. Unlike a layout, they have the positions of compute instances."""
    instances = [
        {
            "profile": one.profile.name,
            "start": one.start,
            "name": one.name,
            "compute": [
                {"slices": part.slices, "profile_id": part.profile_id, "start": part.start, "id": part.id}
                for part in one.compute
            ],
        }
        # In this order the driver is likeliest to give the same ids again.
        for one in sorted(gpu.instances, key=lambda instance: instance.id or 0)
    ]
    values = {key: settings.requested(key) for key in keys} if settings else {}
    mig = {MIG: {"enabled": gpu.enabled, "instances": instances}} if gpu.supported else {}
    return {**mig, **{key: value for key, value in values.items() if value is not None}}


def readable_settings(nvml: Nvml, gpu: Gpu) -> Settings | None:
    with suppress(GpuError):  # The slices do not depend on them.
        return read_settings(nvml, gpu)
    return None


def entry_for(run: Run, gpu: Gpu, settings: Settings | None, keys: Sequence[str] = SETTINGS) -> dict[str, Any]:
    """The GPU's entry for `interrupted.store`. What an earlier run has not restored stays in it."""
    earlier = interrupted.gpus().get(gpu.pci_address)
    parts = {**described(gpu, settings, keys), **(unrestored(run, gpu, settings, earlier) if earlier else {})}
    written = {"places": _other_places(gpu, parts), "off": not (gpu.enabled and gpu.pending)}
    written.update({key: [settings.requested(key)] for key in SETTINGS if settings})
    return {"model": gpu.name, "run": run.id, "parts": parts, "written": written}


def expect(run: Run, address: str, **news: Any) -> None:
    """Note what the next writes may leave, so that a later run can tell that from somebody else's work."""
    entry = interrupted.gpus().get(address)
    if entry and entry["written"] is not None:
        interrupted.store(run, {address: {**entry, "written": {**entry["written"], **news}}})


def expect_slices(run: Run, *gpus: Gpu) -> None:
    """The GPU may be left anywhere between these states."""
    parts = interrupted.gpus().get(gpus[0].pci_address, {}).get("parts", {})
    places = sorted({tuple(place) for gpu in gpus for place in _other_places(gpu, parts)})
    expect(run, gpus[0].pci_address, places=list(map(list, places)), off=not all(gpu.enabled for gpu in gpus))


def is_void(entry: Entry) -> bool:
    """Whether it was stored for a reboot that has not come."""
    return bool(entry.get("for_reboot")) and REBOOT.path.exists()


def unrestored(run: Run, gpu: Gpu, settings: Settings | None, entry: Entry) -> Parts:
    """The parts that are to be put back. What somebody else has changed since is theirs, and stays."""
    if entry["model"] != gpu.name or is_void(entry):
        return {}
    if entry["written"] is None or entry["run"] == run.id:
        return dict(entry["parts"])
    return {
        key: value
        for key, value in entry["parts"].items()
        if (_has_our_slices(gpu, entry) if key == MIG else _has_our_value(settings, key, entry))
    }


def plan_restore(original: Mapping[str, Any], gpu: Gpu) -> Plan:
    """Plan the part `mig`."""
    profiles = {profile.name: profile for profile in gpu.profiles}
    missing = [one["profile"] for one in original["instances"] if one["profile"] not in profiles]
    if missing and gpu.enabled:
        raise DriverError(f"{gpu.label} no longer has the profile {missing[0]}.")
    instances = tuple(
        Instance(
            profiles[one["profile"]],
            one["start"],
            tuple(Compute(**part) for part in one["compute"]),
            name=one.get("name"),
        )
        for one in original["instances"]
        if not missing  # The profiles may show only once MIG is on.
    )
    target = replace(gpu, enabled=original["enabled"], pending=original["enabled"], instances=instances)
    # A pending mode on a GPU that is in its own is somebody's request.
    steps = steps_between(replace(gpu, pending=gpu.enabled), target)
    if holders := unique(holder for step in steps for holder in (*step.disturbs, *gpu.holders)):
        raise Busy(f"{gpu.label} cannot be put back while it is held by {named(holders)}.")
    return Plan(gpu, target, steps, provisional=bool(missing))


def _other_places(gpu: Gpu, parts: Parts) -> list[list[Any]]:
    """The places of the instances that are neither as on record nor partly so."""
    recorded = {
        (one["profile"], one["start"]): Counter(part["slices"] for part in one["compute"])
        for one in parts.get(MIG, {}).get("instances", ())
    }

    def is_recorded(one: Instance) -> bool:
        compute = recorded.get((one.profile.name, one.start))
        return compute is not None and not Counter(part.slices for part in one.compute) - compute

    return [[one.profile.name, one.start] for one in gpu.instances if not is_recorded(one)]


def _has_our_slices(gpu: Gpu, entry: Entry) -> bool:
    written = entry["written"]
    if not gpu.enabled:
        return written["off"] or not entry["parts"][MIG]["enabled"] or not gpu.keeps_mode
    return written["places"] is None or all(place in written["places"] for place in _other_places(gpu, entry["parts"]))


def _has_our_value(settings: Settings | None, key: str, entry: Entry) -> bool:
    """A reset or a reboot leaves the default."""
    value = settings.requested(key) if settings else None
    if settings is None or value is None or value in (entry["parts"][key], *entry["written"].get(key, ())):
        return True
    return not (value if key == PERSISTENCE else is_off_default(settings, key, value))


def with_free_names(gpu: Gpu) -> Gpu:
    """A name that another GPU has been given meanwhile stays there."""
    taken = names_elsewhere(gpu.pci_address)
    return replace(gpu, instances=tuple(replace(one, name=None) if one.name in taken else one for one in gpu.instances))
