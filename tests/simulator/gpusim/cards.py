"""One card inside the state: building it, seeding instances and describing them."""

from __future__ import annotations

import hashlib
import re
from typing import Any, Iterable

from gpusim.models import MODELS, WIDE_1C, Model
from gpusim.state import COMPUTE_MODES, Ci, CiProfile, Gi, GiProfile, Gpu, State, assign

AMPERE = 7
INSTANCE = re.compile(r"(?P<profile>[^@:]+)@(?P<start>\d+)(?::(?P<compute>.+))?")


def _mask(positions: Iterable[int]) -> int:
    return sum(1 << position for position in positions)


def _span(start: int, size: int) -> int:
    return _mask(range(start, start + size))


def build(key: str, slot: int, identity: str) -> Gpu:
    """Return a factory-fresh card for a PCI slot. Its UUID follows from identity."""
    if key not in MODELS:
        raise ValueError(f"no model {key!r}; the models are {', '.join(MODELS)}")
    return build_model(MODELS[key], slot, identity)


def build_model(model: Model, slot: int, identity: str) -> Gpu:
    digits = hashlib.sha256(identity.encode()).hexdigest()
    gpu = Gpu(media=model.media)
    assign(
        gpu,
        {
            "model": model.key,
            "name": model.name,
            "uuid": f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}",
            "vbios": "92.00.45.00.06",
            "pci_device_id": model.pci_id,
            "pci_subsystem_id": 0x146310DE,
            "pci_bus": 0x07 + slot * 0x0A,
            "minor": slot,
            "architecture": model.architecture,
            "memory_mib": model.memory_mib,
            "slices": model.slices,
            "units": model.units,
            "needs_reset": model.architecture == AMPERE,
            "id_twist": slot % 2,
            "temperature": 31 + slot,
            "power_mw": 61500,
            "power_limit_mw": model.power_limit_w * 1000,
            "fan": -1,
            "numa_node": slot // 4,
            "nvlinks": model.nvlinks,
            "nvlink_peer": -1,
            "persistence": 1,
            "ecc": 1,
            "ecc_pending": 1,
            "profile_count": len(model.profiles),
        },
    )
    for stored, profile in zip(gpu.profiles, model.profiles):
        figures = profile._asdict()
        compute = figures.pop("compute")
        figures.update(index=figures.pop("enum_index"), starts=_mask(profile.starts), ci_profile_count=len(compute))
        assign(stored, figures)
        for position, part in enumerate(compute):
            stored.ci_profiles[position] = CiProfile(
                part.id, part.slices, len(part.starts), part.sms, part.size, _mask(part.starts)
            )
    return gpu


def clear(gpu: Gpu) -> None:
    gpu.gis = type(gpu.gis)()


def settings(gpu: Gpu) -> dict[str, Any]:
    return {
        "persistence": bool(gpu.persistence),
        "power_limit_w": (gpu.power_cap_mw or gpu.power_limit_mw) / 1000,
        "compute_mode": COMPUTE_MODES[gpu.compute_mode],
        "ecc": bool(gpu.ecc),
        "ecc_pending": bool(gpu.ecc_pending),
    }


def live(slots: Any) -> list[tuple[int, Any]]:
    """The (id, instance) pairs of an array of GPU or compute instances."""
    return [(number, slot) for number, slot in enumerate(slots) if slot.serial]


def find_profile(gpu: Gpu, name: str) -> int:
    """The array index of a profile name, where a bare size means the first profile of that size."""
    for position, profile in enumerate(gpu.profiles[: gpu.profile_count]):
        if name in (profile.name.decode(), f"{profile.slices}g"):
            return position
    raise ValueError(f"{gpu.name.decode()} has no profile {name!r}")


def gi_id_at(gpu: Gpu, start: int) -> int:
    for gi_id, gi in live(gpu.gis):
        if gi.start == start:
            return gi_id
    raise ValueError(f"no GPU instance starts at {start}")


def _compute_word(part: CiProfile) -> str:
    return "1cw" if part.id == WIDE_1C else f"{part.slices}c"


def _full_size(profile: GiProfile) -> str:
    parts = [part for part in profile.ci_profiles if part.slices == profile.slices]
    return _compute_word(max(parts, key=lambda part: part.sms))


def add_instance(state: State, gpu: Gpu, text: str) -> None:
    """Add an instance written as Host.layout() prints it."""
    match = INSTANCE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not PROFILE@START[:COMPUTE]")
    position, start = find_profile(gpu, match["profile"]), int(match["start"])
    profile = gpu.profiles[position]
    others = [(gpu.profiles[gi.profile], gi.start) for __, gi in live(gpu.gis)]
    taken = sum(_span(at, other.size) for other, at in others)
    media = [sum(counts) for counts in zip(profile.media, *(other.media for other, __ in others))]
    if (
        not profile.starts >> start & 1
        or taken & _span(start, profile.size)
        or any(used > total for used, total in zip(media, gpu.media))
        or sum(other.id == profile.id for other, __ in others) >= profile.max_count
    ):
        raise ValueError(f"{text} does not fit")
    parts = gpu.units // profile.size
    gi_id = parts - 1 + (start // profile.size ^ (parts // 2 if gpu.id_twist else 0))
    state.serial += 1
    gpu.gis[gi_id] = Gi(state.serial, position, start)
    if match["compute"] != "none":
        _add_compute(state, gpu.gis[gi_id], profile, (match["compute"] or _full_size(profile)).split(","))


def _add_compute(state: State, gi: Gi, profile: GiProfile, words: list[str]) -> None:
    known = [_compute_word(part) for part in profile.ci_profiles[: profile.ci_profile_count]]
    taken = 0
    for ci_id, text in enumerate(words):
        word, __, pinned = text.partition("@")
        part = profile.ci_profiles[known.index(word)]
        starts = [int(pinned)] if pinned else range(profile.slices)
        free = [start for start in starts if part.starts >> start & 1 and not taken & _span(start, part.size)]
        if not free:
            raise ValueError(f"{','.join(words)} does not fit in {profile.name.decode()}")
        taken |= _span(free[0], part.size)
        state.serial += 1
        gi.cis[ci_id] = Ci(state.serial, known.index(word), free[0])


def layout(gpu: Gpu) -> list[str] | None:
    if not gpu.current:
        return None
    lines = []
    for __, gi in sorted(live(gpu.gis), key=lambda pair: pair[1].start):
        profile = gpu.profiles[gi.profile]
        cis = sorted((ci for __, ci in live(gi.cis)), key=lambda ci: ci.start)
        compute = ",".join(_compute_word(profile.ci_profiles[ci.profile]) for ci in cis) or "none"
        lines.append(f"{profile.name.decode()}@{gi.start}" + ("" if compute == _full_size(profile) else f":{compute}"))
    return lines


def pci_address(gpu: Gpu) -> str:
    return f"{gpu.pci_domain:04x}:{gpu.pci_bus:02x}:{gpu.pci_slot:02x}.0"


def place_of(gi: Gi, ci: Ci) -> int:
    """The key of a known UUID, as in src/device.c."""
    return 1 + (gi.profile * 16 + gi.start) * 8 + ci.start


def _mig_uuid(state: State, gpu: Gpu, gi_id: int, ci: Ci) -> str:
    """The same rule as format_uuid in src/device.c."""
    for known in gpu.known_uuids:
        if known.place == place_of(gpu.gis[gi_id], ci):
            return known.uuid.decode()
    place = 1 + gi_id * 8 + ci.start + (ci.serial * 128 if state.fresh_uuids else 0)
    return f"MIG-{(place + gpu.pci_bus * 0x100000) * 2654435761 % 2**32:08x}{gpu.uuid.decode()[12:]}"


def describe(state: State, gpu: Gpu) -> dict[str, Any]:
    instances = []
    for gi_id, gi in live(gpu.gis):
        profile = gpu.profiles[gi.profile]
        compute = [
            {
                "id": ci_id,
                "profile_id": profile.ci_profiles[ci.profile].id,
                "slices": profile.ci_profiles[ci.profile].slices,
                "start": ci.start,
                "serial": ci.serial,
                "uuid": _mig_uuid(state, gpu, gi_id, ci),
            }
            for ci_id, ci in live(gi.cis)
        ]
        instances.append(
            {"id": gi_id, "profile": profile.name.decode(), "start": gi.start, "serial": gi.serial, "compute": compute}
        )
    return {
        "model": gpu.model.decode(),
        "name": gpu.name.decode(),
        "uuid": gpu.uuid.decode(),
        "pci_address": pci_address(gpu),
        "minor": gpu.minor,
        "current": bool(gpu.current),
        "pending": bool(gpu.pending),
        "layout": layout(gpu),
        "instances": sorted(instances, key=lambda instance: instance["start"]),
    }
