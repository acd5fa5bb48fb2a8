"""The fleet as a replay sees it: nodes, their GPUs, and the kinds of device that those have or could have."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Iterable, Mapping, NamedTuple, Sequence, Tuple

from ...module_utils._core.base.holder import Kind as HolderKind
from ...module_utils._core.nvidia.facts import from_facts
from ...module_utils._core.nvidia.model import Gpu, Profile
from ...module_utils._core.nvidia.names import parse_profile
from ...module_utils._core.slurm.gres import typed_devices
from .._fleet_facts import Entry, reading_facts_of

KEPT = "with a device that is named, protected or kept from jobs"
UNLISTED = "whose driver lists no profiles while MIG is off (turn it on for one of each model)"
UNSPLITTABLE = "without MIG"


@dataclass(frozen=True)
class Host:
    gpus: Sequence[Entry]  # As in the facts.
    scheduler: str = ""  # slurm or kubernetes.
    cpus: float | None = None  # What jobs can have. None sets no limit.
    memory_mib: float | None = None
    renames: Mapping[str, Any] = field(default_factory=dict)  # The parsed `slurm_gres_types`.
    on_demand: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The profiles' names, by PCI address.

    def slurm_type(self, entry: Entry, profile: str) -> str | None:
        """Empty for a device without a type, and None for one that jobs are not given."""
        devices = typed_devices([{**entry, "devices": [{"profile": profile or None}]}], self.renames, autodetect=False)
        return devices[0].type if devices else None


class Kind(NamedTuple):
    """A kind of device. Smaller ones sort first."""

    size: float  # The larger of its shares of a GPU's compute and memory.
    compute: float
    memory_mib: int
    model: str
    profile: str  # Empty for a whole GPU.

    @property
    def label(self) -> str:
        return self.profile or "whole"


@dataclass(frozen=True)
class Card:
    """One GPU in one layout."""

    host: str
    entry: Entry  # As it is today.
    gpu: Gpu | None  # None without MIG.
    devices: tuple[tuple[int, Kind], ...]  # Those that jobs can get, each after its position.
    fixed_because: str | None = None
    on_demand: tuple[str, ...] = ()

    @property
    def model(self) -> str:
        return self.entry["name"] or self.entry["vendor"]


Layout = Tuple[Card, ...]


class Model:
    """The GPUs with one name."""

    def __init__(self, name: str, host: Host, entries: Sequence[Entry]) -> None:
        self.name = name
        memory = min(entry["memory_total_mib"] or 0 for entry in entries)
        self.whole = Kind(1.0, 1.0, memory, name, "")
        self.kinds = {"": self.whole}
        listing = next((entry for entry in entries if _has_mig(entry) and entry["mig"]["profiles"]), None)
        self.profiles: tuple[Profile, ...] = from_facts(listing).profiles if listing else ()
        self._slices = max((profile.slices for profile in self.profiles), default=1)
        for profile in self.profiles:
            self._add(profile.name, profile.slices / self._slices, profile.memory_mib)
        for entry in entries:
            for device in entry["devices"]:
                if device["profile"] and device["profile"] not in self.kinds:
                    self._add(device["profile"], self._compute_share(entry, device), device["memory_mib"] or 0)
        # A job cannot say that it needs media engines or graphics, so only the plain profiles are advised.
        plain = [profile.name for profile in self.profiles if not parse_profile(profile.name).suffix]
        self.sizes = sorted(self.kinds[name] for name in plain if host.slurm_type(entries[0], name))

    def _add(self, profile: str, compute: float, memory_mib: int) -> None:
        size = max(compute, memory_mib / self.whole.memory_mib if self.whole.memory_mib else 0)
        self.kinds[profile] = Kind(min(size, 1.0), compute, memory_mib, self.name, profile)

    def _compute_share(self, entry: Entry, device: Entry) -> float:
        """That of a compute instance in a divided GPU instance, or of an AMD partition."""
        if _has_mig(entry):
            return (parse_profile(device["profile"]).compute_slices or 1) / self._slices
        return 1 / len(entry["devices"])


class Fleet:
    def __init__(self, hosts: Mapping[str, Host]) -> None:
        self.hosts = {name: hosts[name] for name in sorted(hosts)}
        offered = [(name, entry) for name, host in self.hosts.items() for entry in _in_service(name, host)]
        by_model: dict[str, list[tuple[str, Entry]]] = {}
        for name, entry in offered:
            by_model.setdefault(entry["name"] or entry["vendor"], []).append((name, entry))
        self.models = {
            model: Model(model, hosts[found[0][0]], [entry for __, entry in found]) for model, found in by_model.items()
        }
        self.today: Layout = tuple(self._card(name, entry) for name, entry in offered)

    def with_gpu(self, card: Card, gpu: Gpu, on_demand: Sequence[str] = ()) -> Card:
        """The card once it is in this state."""
        model = self.models[card.model]
        devices = [
            (instance.start + number, model.kinds[instance.profile.compute_name(part.slices)])
            for instance in sorted(gpu.instances, key=lambda instance: instance.start)
            for number, part in enumerate(instance.compute)
        ]
        given = tuple(devices) if gpu.enabled else ((0, model.whole),)
        return replace(card, gpu=gpu, devices=given, on_demand=tuple(on_demand))

    def as_whole(self, card: Card) -> Card:
        if card.gpu is None or card.fixed_because:
            return card
        return self.with_gpu(card, replace(card.gpu, enabled=False, pending=False, instances=()))

    def _card(self, name: str, entry: Entry) -> Card:
        host, model = self.hosts[name], self.models[entry["name"] or entry["vendor"]]
        free = [device for device in entry["devices"] if not _is_kept(device)]
        given = [device["profile"] or "" for device in free]
        kinds = [model.kinds[profile] for profile in given if host.slurm_type(entry, profile) is not None]
        card = Card(name, entry, None, tuple(enumerate(kinds)), UNSPLITTABLE)
        if not _has_mig(entry) or entry["mig"].get("vgpu"):
            return card
        if len(kinds) < len(entry["devices"]):
            return replace(card, fixed_because=KEPT)
        if not model.profiles:
            return replace(card, fixed_because=UNLISTED)
        gpu = from_facts(entry)
        gpu = replace(gpu, profiles=gpu.profiles or model.profiles)
        if {profile.name for profile in gpu.profiles} != {profile.name for profile in model.profiles}:
            return replace(card, fixed_because="whose profiles differ from those of their model's other GPUs")
        return self.with_gpu(replace(card, fixed_because=None), gpu, host.on_demand.get(entry["pci_address"], ()))


def device_counts(cards: Iterable[Card]) -> Counter[Kind]:
    return Counter(kind for card in cards for __, kind in card.devices)


def offered_kinds(fleet: Fleet, layout: Layout) -> set[Kind]:
    """What a job can ask for."""
    coming = (fleet.models[card.model].kinds[name] for card in layout for name in card.on_demand)
    return {*device_counts(card for card in layout if not card.on_demand), *coming}


def _in_service(name: str, host: Host) -> list[Entry]:
    with reading_facts_of(name):
        return [entry for entry in host.gpus if not entry.get("excluded") and entry["devices"] is not None]


def _has_mig(entry: Entry) -> bool:
    return entry["vendor"] == "nvidia" and bool(entry["mig"]["supported"])


def _is_kept(device: Entry) -> bool:
    return bool(device.get("name")) or any(holder["kind"] == HolderKind.PROTECT for holder in device["holders"])
