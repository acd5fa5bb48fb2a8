"""A snapshot as `ansible_facts.gpus` spells it, and back again for code on the controller."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.holder import Holder, Kind, is_busy, usage
from .model import ENGINES, Compute, ComputeProfile, Gpu, Instance, Profile

_HELD = (Holder(Kind.PROCESS, "of a job"),)  # Code on the controller asks only whether a device is busy.


def gpu_entry(gpu: Gpu) -> dict[str, Any]:
    """Describe a GPU, without its sensors."""
    return {
        "vendor": "nvidia",
        "index": gpu.index,
        "uuid": gpu.uuid,
        "name": gpu.name,
        "pci_address": gpu.pci_address,
        "pci_id": f"0x{gpu.pci_id:08X}",
        "pci_subsystem_id": f"0x{gpu.pci_subsystem_id:08X}",
        "minor": gpu.minor,
        "memory_total_mib": gpu.memory_mib,
        "mig": {
            "supported": gpu.supported,
            "enabled": gpu.enabled,
            "pending": gpu.pending,
            "vgpu": gpu.is_vgpu,
            "profiles": None if gpu.supported and not gpu.profiles else list(map(_profile_entry, gpu.profiles)),
            "instances": [_instance_entry(gpu, instance) for instance in gpu.instances],
        },
        "devices": devices(gpu),
    }


def devices(gpu: Gpu) -> list[dict[str, Any]]:
    """List what a job can be given: the whole GPU, or each of its compute instances."""
    if not gpu.enabled:
        whole = {
            "uuid": gpu.uuid,
            "name": None,
            "profile": None,
            "selector": str(gpu.index),
            "memory_mib": gpu.memory_mib,
        }
        ids = {"gpu": gpu.index, "gpu_instance_id": None, "compute_instance_id": None}
        return [{**whole, **usage(gpu.holders), **ids}]
    parts = [(instance, part) for instance in gpu.instances for part in instance.compute]
    return [
        {
            "uuid": part.uuid,
            "name": instance.name,
            "profile": instance.profile.compute_name(part.slices),
            "selector": None if part.device_index is None else f"{gpu.index}:{part.device_index}",
            "memory_mib": instance.profile.memory_mib,
            **usage(gpu.holders + instance.holders + part.holders),
            "gpu": gpu.index,
            "gpu_instance_id": instance.id,
            "compute_instance_id": part.id,
        }
        for instance, part in sorted(parts, key=lambda pair: (pair[1].device_index is None, pair[1].device_index or 0))
    ]


def from_facts(entry: Mapping[str, Any]) -> Gpu:
    mig = entry["mig"]
    profiles = {profile["id"]: _profile(profile) for profile in mig["profiles"] or ()}
    is_held = not mig["enabled"] and any(device["busy"] for device in entry["devices"] or ())
    return Gpu(
        index=entry["index"],
        uuid=entry["uuid"],
        name=entry["name"],
        pci_address=entry["pci_address"],
        pci_id=int(entry["pci_id"], 16),
        pci_subsystem_id=int(entry["pci_subsystem_id"], 16),
        minor=entry["minor"],
        memory_mib=entry["memory_total_mib"],
        supported=mig["supported"],
        enabled=mig["enabled"],
        pending=mig["pending"],
        is_vgpu=mig.get("vgpu", False),
        profiles=tuple(profiles.values()),
        instances=tuple(_instance(instance, profiles[instance["profile_id"]]) for instance in mig["instances"] or ()),
        holders=_HELD if is_held else (),
    )


def _profile_entry(profile: Profile) -> dict[str, Any]:
    return {
        **_shape_entry(profile.name, profile),
        "memory_mib": profile.memory_mib,
        "engines": dict(zip(ENGINES, profile.engines)),
    }


def _shape_entry(name: str, profile: Profile | ComputeProfile) -> dict[str, Any]:
    return {
        "name": name,
        "id": profile.id,
        "slices": profile.slices,
        "sms": profile.sms,
        "total": profile.total,
        "free": profile.free,
        "starts": list(profile.starts) or None,
        "size": profile.size or None,
    }


def _instance_entry(gpu: Gpu, instance: Instance) -> dict[str, Any]:
    profile = instance.profile
    return {
        "id": instance.id,
        "name": instance.name,
        "profile": profile.name,
        "profile_id": profile.id,
        "start": instance.start,
        "size": profile.size,
        "busy": is_busy(gpu.holders + instance.all_holders),
        "compute_instances": [
            {
                "id": part.id,
                "profile": profile.compute_name(part.slices),
                "profile_id": part.profile_id,
                "slices": part.slices,
                "start": part.start,
                "uuid": part.uuid,
                "busy": is_busy(gpu.holders + instance.holders + part.holders),
            }
            for part in instance.compute
        ],
        "compute_profiles": [
            _shape_entry(profile.compute_name(offered.slices), offered) for offered in instance.compute_profiles
        ],
    }


def _shape(entry: Mapping[str, Any]) -> dict[str, Any]:
    plain = {key: entry[key] for key in ("id", "slices", "sms", "total", "free")}
    return {**plain, "starts": tuple(entry["starts"] or ()), "size": entry["size"] or 0}


def _profile(entry: Mapping[str, Any]) -> Profile:
    engines = tuple(entry["engines"][engine] for engine in ENGINES)
    return Profile(name=entry["name"], memory_mib=entry["memory_mib"], engines=engines, **_shape(entry))


def _instance(entry: Mapping[str, Any], profile: Profile) -> Instance:
    compute = tuple(
        Compute(
            part["slices"],
            part["profile_id"],
            part["start"],
            part["id"],
            part["uuid"],
            holders=_HELD if part["busy"] else (),
        )
        for part in entry["compute_instances"]
    )
    return Instance(
        profile=profile,
        start=entry["start"],
        compute=compute,
        id=entry["id"],
        name=entry.get("name"),
        compute_profiles=tuple(ComputeProfile(**_shape(offered)) for offered in entry["compute_profiles"]),
        holders=_HELD if entry["busy"] and not any(part.holders for part in compute) else (),
    )
