"""The GRES type of each device, and a node's `Gres=` value."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Collection, Iterable, Mapping, Sequence

from ..base.errors import DriverError, Invalid
from ..base.values import clean, folded, shown

Facts = Mapping[str, Any]

# As a new name, for a node whose Gres= is a bare count. No real type has a space.
NO_TYPE = "no type"
# The resources that divide a GPU among jobs.
SHARED = ("shard", "mps")

_VENDORS = ("nvidia", "amd")
_BRANDS = ("tesla", "geforce", "quadro", "instinct", "radeon")
_EDITIONS = ("ti", "super", "ada", "xt", "xtx")
_NOT_A_TYPE = re.compile(r"[0-9]+([kmgtp](i?b)?)?|no_consume", re.IGNORECASE)


@dataclass(frozen=True)
class Device:
    """What a job can be given, with its entries in the facts."""

    gpu: Facts
    facts: Facts
    type: str

    @property
    def is_nvidia(self) -> bool:
        return self.gpu["vendor"] == "nvidia"

    @property
    def is_slice(self) -> bool:
        return self.is_nvidia and self.facts["profile"] is not None

    @property
    def detected_name(self) -> str:
        """The device's full name, formed as Slurm's NVML plugin forms it."""
        name, profile = _underscored(self.gpu["name"] or ""), self.facts["profile"]
        return name if profile is None else f"{name.partition('-')[0]}_{profile}".lower()


def model_name(gpu: Facts) -> str:
    """Shorten a product name: "NVIDIA A100-SXM4-80GB" is a100, and "GeForce RTX 4070 Ti" rtx_4070_ti."""
    name = folded(gpu["name"] or "")
    bracketed = re.search(r"\[(.+)\]", name)  # The PCI id list has "Chip [Product/Other product]".
    products = (bracketed[1] if bracketed else name).split("/")
    product = next((product for product in products if re.search(r"[0-9]", product)), products[0])
    words = [word for word in re.findall(r"[a-z0-9]+", product) if word not in _VENDORS]
    for position, word in enumerate(words):
        if re.fullmatch(r"[a-z]+[0-9].*", word):
            return word
        if word[0].isdigit():
            series = [word for word in words[:position] if word not in _BRANDS] or words[:position] or [gpu["vendor"]]
            return "_".join([*series, word, *(word for word in words[position:] if word in _EDITIONS)])
    return "_".join(words) or gpu["vendor"]


def type_name(value: Any, what: str) -> str:
    """Refuse what Slurm would read as syntax or as a count: it has no way to quote a type."""
    name = clean(value) if isinstance(value, (str, int)) and not isinstance(value, bool) else ""
    if not re.fullmatch(r"\w[\w.+-]{0,127}", name, re.ASCII) or _NOT_A_TYPE.fullmatch(name):
        raise Invalid(
            f"{what} is {shown(value)}, which Slurm cannot take as a GRES type. "
            "Use up to 128 letters, digits and the signs _ . + -, and nothing that reads as a count, such as 10gb."
        )
    return name


def parse_renames(value: Any) -> dict[str, Any]:
    """Map types and full names to a new type, to NO_TYPE, or to False for devices that jobs are not to get."""
    if not value:
        return {}
    if not isinstance(value, Mapping):
        raise Invalid(f"slurm_gres_types must map types or product names to new names, not be {shown(value)}.")
    words = {"false": False, NO_TYPE: NO_TYPE}
    return {
        _underscored(old): words[folded(new)]
        if folded(new) in words
        else type_name(new, f"slurm_gres_types[{shown(old)}]")
        for old, new in value.items()
    }


def typed_devices(gpus: Sequence[Facts], renames: Mapping[str, Any], autodetect: bool) -> list[Device]:
    """Name every device, in the driver's order, so that Slurm gives each name to the right one."""
    devices, left_out = [], []
    for gpu in (gpu for gpu in gpus if not gpu.get("excluded")):
        if gpu["devices"] is None:
            raise DriverError(f"The driver did not list the devices of {label(gpu)}. Gather the facts as root.")
        for facts in gpu["devices"]:
            device = Device(gpu, facts, default_type(gpu, facts))
            chosen = renames.get(device.detected_name, renames.get(device.type, device.type))
            if chosen:
                devices.append(replace(device, type="" if chosen == NO_TYPE else chosen))
            else:
                left_out.append(device)
    typed = [device for device in devices if device.type]
    if 0 < len(typed) < len(devices):
        raise Invalid(
            f"Slurm wants a type on all of a node's devices or on none, and {label(typed[0].gpu)} has {typed[0].type}. "
            f"Take the entries with `{NO_TYPE}` out of slurm_gres_types. Jobs that ask for no type get any device."
        )
    if autodetect:
        devices = _matchable(devices, ["", *renames.values()])
        # Slurm detects these too.
        left_out += [Device(gpu, {"profile": None}, "") for gpu in without_slices(gpus)]
        _refuse_impostors([device for device in left_out if device.is_nvidia], devices)
    for device in filter(lambda device: device.type, devices):
        type_name(device.type, f"The type of a device of {label(device.gpu)}")
    refuse_twins(device.type for device in devices)
    return devices


def detected_types(devices: Sequence[Device], offered: Mapping[str, int]) -> list[str | None]:
    """Repeat slurmd's matching: longest name first, each takes the longest unused type that its name contains."""
    unused, types = Counter(offered), dict.fromkeys(range(len(devices)))
    for position in sorted(types, key=lambda position: _longest_name_first(devices[position])):
        fitting = [name for name in +unused if name.lower() in devices[position].detected_name]
        if fitting:
            types[position] = min(fitting, key=lambda name: (-len(name), name))
            unused.subtract([str(types[position])])
    return list(types.values())


def matched_renames(gpus: Sequence[Facts], renames: Mapping[str, Any]) -> dict[str, bool]:
    """Say of each key whether it is the type or the full name of a device, as a plan's `selectors` do."""
    devices = [Device(gpu, facts, default_type(gpu, facts)) for gpu in gpus for facts in gpu["devices"] or ()]
    names = {name for device in devices for name in (device.type, device.detected_name)}
    return {f"`slurm_gres_types` entry {key}": key in names for key in renames}


def gres_value(devices: Sequence[Device]) -> str:
    ordered = sorted(devices, key=lambda device: (device.facts["profile"] is not None, device.type))
    amounts = Counter(device.type for device in ordered)
    return ",".join(f"gpu:{name}:{count}" if name else f"gpu:{count}" for name, count in amounts.items())


def counts(gres: str | None) -> dict[tuple[str, str], int]:
    """Count each resource and type in a `Gres=` value as Slurm reads or prints it. No type is ""."""
    found: Counter[tuple[str, str]] = Counter()
    for item in filter(None, re.sub(r"\([^)]*\)", "", gres or "").split(",")):
        name, *rest = [field for field in item.split(":") if field != "no_consume"] or [""]
        amount = re.fullmatch(r"([0-9]+)(?:([kmgtp])(?:i?b)?)?", rest[-1].lower()) if rest else None
        count = int(amount[1]) * 1024 ** " kmgtp".index(amount[2] or " ") if amount else 1
        found[name.lower(), ":".join(rest[:-1] if amount else rest)] += count
    return dict(+found)


def gpu_counts(gres: str | None) -> dict[str, int]:
    return {kind: count for (name, kind), count in counts(gres).items() if name == "gpu"}


def other_resources(gres: str | None) -> list[str]:
    return [item for item in (gres or "").split(",") if item and item.split(":")[0].lower() != "gpu"]


def refuse_twins(types: Iterable[str]) -> None:
    """Slurm compares types by a weak checksum, so it would hand out one type for another."""
    seen: dict[int, str] = {}
    for name in sorted(set(types)):
        checksum = sum(byte << 8 * (position % 4) for position, byte in enumerate(name.encode())) % 2**32
        if seen.setdefault(checksum, name) != name:
            raise Invalid(
                f"Slurm cannot tell the GRES types {seen[checksum]} and {name} apart, because its checksum of both "
                f"is the same. Rename one with slurm_gres_types, for example to the model's name and _{name}."
            )


def without_slices(gpus: Sequence[Facts]) -> list[Facts]:
    return [gpu for gpu in gpus if gpu["mig"]["enabled"] and not gpu["devices"]]


def label(gpu: Facts) -> str:
    return f"GPU {gpu['index']} ({gpu['name'] or gpu['vendor']})"


def default_type(gpu: Facts, facts: Facts) -> str:
    if facts["profile"] is None:
        return model_name(gpu)
    # A mode such as cpx says nothing about the device's size without the model.
    return folded(facts["profile"]) if gpu["vendor"] == "nvidia" else f"{model_name(gpu)}_{facts['profile']}"


def _underscored(name: Any) -> str:
    return folded(name).replace(" ", "_")


def _matchable(devices: list[Device], chosen: Collection[str]) -> list[Device]:
    """Fall back on full names, one at a time, until no device takes another's type. The site's choices stay."""
    while True:
        wrong = _mismatched(devices)
        if not wrong:
            return devices
        names = [device.detected_name for device, _taken in wrong if device.type not in (*chosen, device.detected_name)]
        if not names:
            device, taken = wrong[0]
            raise Invalid(
                f"With AutoDetect=nvml, Slurm would give {f'the type {taken}' if taken else 'no type'} to "
                f"{device.detected_name} on {label(device.gpu)}, not {device.type}: a device takes the longest type "
                "that is part of its name. Choose such a part in slurm_gres_types, or set slurm_gres_mode: static."
            )
        devices = [replace(device, type=names[0]) if device.detected_name == names[0] else device for device in devices]


def _mismatched(devices: Sequence[Device]) -> list[tuple[Device, str | None]]:
    detected = sorted((device for device in devices if device.is_nvidia), key=_longest_name_first)
    taken = detected_types(detected, Counter(device.type for device in devices))
    return [(device, name) for device, name in zip(detected, taken) if name != device.type]


def _longest_name_first(device: Device) -> tuple[int, str]:
    return -len(device.detected_name), device.detected_name


def _refuse_impostors(left_out: Sequence[Device], devices: Sequence[Device]) -> None:
    for impostor in left_out:
        for device in devices:
            if device.type.lower() in impostor.detected_name:
                why = "is left out by slurm_gres_types" if impostor.type else "has MIG on and no slices"
                raise Invalid(
                    f"{impostor.detected_name} on {label(impostor.gpu)} {why}, but with AutoDetect=nvml Slurm could "
                    f"offer it as {device.type}. Change that, or set slurm_gres_mode: static."
                )
