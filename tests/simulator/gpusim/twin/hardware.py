"""One GPU of a report as a simulated card."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from gpusim import cards
from gpusim.models import COMPUTE_STARTS, MODELS, WIDE_1C, ComputeProfile, Model, Profile, compute_profiles
from gpusim.state import Gpu, KnownUuid, State, assign

Entry = Mapping[str, Any]

ENGINES = ("decoders", "encoders", "jpeg", "ofa")
HOPPER = 9
VGPU_GUEST = 2
NOT_SUPPORTED = -1
_AMPERE_NAME = re.compile(r"\bA(30|100|800)X?\b|PG5\d\d")
_ADDRESS = re.compile(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})\.0")


def card_of(state: State, entry: Entry) -> Gpu:
    card = cards.build_model(_model(entry), entry["index"], entry["uuid"])
    place(card, entry)
    mig = entry["mig"]
    figures = {
        "minor": entry["minor"],
        "pci_subsystem_id": int(entry["pci_subsystem_id"], 16),
        "numa_node": entry.get("numa_node"),
        "current": bool(mig["enabled"]),
        "pending": bool(mig["pending"]),
        "virtualization": VGPU_GUEST if mig.get("vgpu") else 0,
        "lost": entry["devices"] is None,
        **_settings(entry),
    }
    assign(card, {name: value for name, value in figures.items() if value is not None})
    _seed(state, card, mig["instances"] or ())
    _name_devices(state, card, entry["devices"] or ())
    return card


def place(card: Gpu, entry: Entry) -> None:
    """Give the card the address and the UUID that the report has."""
    address = _ADDRESS.fullmatch(entry["pci_address"].lower())
    if not address:
        raise ValueError(f"the simulator cannot put a card at {entry['pci_address']}")
    card.pci_domain, card.pci_bus, card.pci_slot = (int(part, 16) for part in address.groups())
    if entry["uuid"]:
        assign(card, {"uuid": entry["uuid"]})


def _model(entry: Entry) -> Model:
    """The report's profiles win over the simulator's own, since they differ from driver to driver."""
    name, mig = entry["name"], entry["mig"]
    known = next((model for model in MODELS.values() if model.name == name), None)
    if not mig["supported"]:
        profiles = []
    elif mig["profiles"] and all(profile["starts"] for profile in mig["profiles"]):
        profiles = _profiles(mig, known)
    elif known:
        profiles = known.profiles
    else:
        raise ValueError(
            "the simulator does not know this model, and the report lacks its profiles or their placements. "
            "Some drivers list them only while MIG is on"
        )
    architecture = cards.AMPERE if _AMPERE_NAME.search(name) else HOPPER
    return (known or Model("reported", name, 0, 0, architecture, 0, 0, 0, 300, []))._replace(
        pci_id=int(entry["pci_id"], 16),
        memory_mib=entry["memory_total_mib"] or (known.memory_mib if known else 0),
        slices=max((profile.slices for profile in profiles), default=0),
        units=max((max(profile.starts) + profile.size for profile in profiles), default=0),
        profiles=profiles,
    )


def _profiles(mig: Entry, known: Model | None) -> list[Profile]:
    listed = sorted(mig["profiles"], key=lambda one: (one["slices"], sum(one["engines"].values())))
    if len(listed) > len(Gpu().profiles):
        raise ValueError(f"it has {len(listed)} profiles, and the simulator holds {len(Gpu().profiles)}")
    seen = {instance["profile"]: instance["compute_profiles"] for instance in mig["instances"] or ()}
    own = {profile.name: profile for profile in known.profiles} if known else {}
    profiles: list[Profile] = []
    for one in listed:
        like = own.get(one["name"]) or _relative(one, {profile.enum_index for profile in profiles})
        compute = like.compute if one["name"] in own else compute_profiles(like.slices, one["sms"], listed[0]["sms"], 0)
        profiles.append(
            like._replace(
                **{key: one[key] for key in ("name", "id", "memory_mib", "sms", "size")},
                max_count=one["total"],
                media=tuple(one["engines"][engine] for engine in ENGINES),
                starts=tuple(one["starts"]),
                compute=tuple(map(_compute_profile, seen.get(one["name"]) or ())) or compute,
            )
        )
    return profiles


def _relative(reported: Entry, taken: set[int]) -> Profile:
    """A profile of the same kind on any card. It has the number by which NVML is asked for it, which reports lack."""

    def kind(name: str) -> str:
        return re.sub(r"\.\d+gb", "", name)

    known = (profile for model in MODELS.values() for profile in model.profiles)
    alike = [one for one in known if kind(one.name) == kind(reported["name"]) and one.enum_index not in taken]
    if not alike:
        raise ValueError(f"the simulator knows no profile like {reported['name']}")
    return min(alike, key=lambda one: (one.id != reported["id"], one.size != reported["size"]))


def _compute_profile(entry: Entry) -> ComputeProfile:
    slices = entry["slices"]
    # Old drivers list no placements.
    starts = entry["starts"] or COMPUTE_STARTS[7][slices][: entry["total"]]
    return ComputeProfile(entry["id"], slices, entry["sms"], entry["size"] or slices, tuple(starts))


def _settings(entry: Entry) -> dict[str, Any]:
    def milliwatts(watts: float | None) -> int | None:
        return None if watts is None else round(watts * 1000)

    found = entry.get("settings")
    if not found:  # Before 1.2.0 a report had only the limit in force.
        return {"power_limit_mw": milliwatts(entry.get("power_limit_w"))}
    limit, default = milliwatts(found["power_limit_w"]), milliwatts(found["default_power_limit_w"])
    lowest, highest = map(milliwatts, found["power_limit_range_w"] or (None, None))
    return {
        **{key: found[key] for key in ("persistence", "compute_mode", "ecc_pending")},
        "ecc": NOT_SUPPORTED if found["ecc"] is None else found["ecc"],
        "power_limit_mw": default or limit or NOT_SUPPORTED,
        "power_cap_mw": limit if default and limit != default else 0,
        "power_min_mw": lowest,
        "power_max_mw": highest,
    }


def _seed(state: State, card: Gpu, instances: Sequence[Entry]) -> None:
    """Add the instances by the simulator's own rules, and then give them the ids that they have on the real card."""
    renumbered = type(card.gis)()
    for instance in instances:
        parts = instance["compute_instances"]
        words = [
            ("1cw" if part["profile_id"] == WIDE_1C else f"{part['slices']}c")
            + ("" if part["start"] is None else f"@{part['start']}")
            for part in parts
        ]
        cards.add_instance(state, card, f"{instance['profile']}@{instance['start']}:{','.join(words) or 'none'}")
        seeded = card.gis[cards.gi_id_at(card, instance["start"])]
        renumbered[instance["id"]] = seeded
        renumbered[instance["id"]].cis = type(seeded.cis)()
        for part, ci in zip(parts, seeded.cis):
            renumbered[instance["id"]].cis[part["id"]] = ci
    card.gis = renumbered


def _name_devices(state: State, card: Gpu, devices: Sequence[Entry]) -> None:
    """Give each slice its UUID and its index. `newest_first` lists them by age, in whatever order the report has."""
    slices = [device for device in devices if device["profile"]]
    ids = [(device["gpu_instance_id"], device["compute_instance_id"]) for device in slices]
    state.newest_first |= ids != sorted(ids)
    for position, device in reversed(list(enumerate(slices))):
        gi = card.gis[device["gpu_instance_id"]]
        ci = gi.cis[device["compute_instance_id"]]
        state.serial += 1
        ci.serial = state.serial
        if device["uuid"] and "/" not in device["uuid"]:  # Before driver 470 it is made of the ids.
            card.known_uuids[position] = KnownUuid(cards.place_of(gi, ci), device["uuid"].encode())
