"""A snapshot of one NVIDIA GPU. Plans describe the wanted state with the same types."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Callable, Dict, Mapping, Sequence

from ..base.holder import Holder, unique

ENGINES = ("decoders", "encoders", "jpeg", "ofa")


@dataclass(frozen=True)
class ComputeProfile:
    id: int | None  # None while it is only predicted: the driver lists these for live instances alone.
    slices: int
    total: int
    sms: int = 0
    starts: tuple[int, ...] = ()  # Empty where the driver does not tell.
    size: int = 0
    free: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Profile:
    id: int
    name: str
    slices: int
    memory_mib: int
    sms: int
    total: int
    starts: tuple[int, ...]
    size: int
    engines: tuple[int, ...]  # In the order of ENGINES.
    is_guess: bool = field(default=False, compare=False)  # The driver may name it otherwise once MIG is on.
    free: int | None = field(default=None, compare=False)

    def compute_name(self, slices: int) -> str:
        return self.name if slices == self.slices else f"{slices}c.{self.name}"


@dataclass(frozen=True)
class Compute:
    """A compute instance, which is one MIG device. What only the driver can assign is None in a plan."""

    slices: int
    profile_id: int | None = None
    start: int | None = None
    id: int | None = None
    uuid: str | None = None
    device_index: int | None = None
    holders: tuple[Holder, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Instance:
    """A GPU instance. Its profile and start identify it; its id differs between boards."""

    profile: Profile
    start: int
    compute: tuple[Compute, ...] = ()
    id: int | None = None
    compute_profiles: tuple[ComputeProfile, ...] = ()
    name: str | None = None  # The operator's.
    holders: tuple[Holder, ...] = field(default=(), compare=False)  # Not those of its compute instances.

    @property
    def place(self) -> tuple[int, int]:
        return self.profile.id, self.start

    @property
    def label(self) -> str:
        return f"{self.profile.name} at {self.start}" + (f" ({self.name})" if self.name else "")

    @property
    def all_holders(self) -> tuple[Holder, ...]:
        return unique((*self.holders, *(holder for part in self.compute for holder in part.holders)))


@dataclass(frozen=True)
class Process:
    pid: int
    memory_mib: int | None
    instance_id: int
    compute_id: int


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    name: str
    pci_address: str
    pci_id: int
    pci_subsystem_id: int
    minor: int | None = None
    memory_mib: int | None = None
    supported: bool = False
    enabled: bool = False
    pending: bool = False  # The mode after the next reset.
    keeps_mode: bool = False  # Ampere stores the mode on the board; later GPUs boot with MIG off.
    is_vgpu: bool = False
    profiles: tuple[Profile, ...] = ()  # Some drivers list none while MIG is off.
    instances: tuple[Instance, ...] = ()
    processes: tuple[Process, ...] | None = ()  # None where the driver does not list them.
    holders: tuple[Holder, ...] = field(default=(), compare=False)  # These forbid any change to the GPU.

    @property
    def label(self) -> str:
        return f"GPU {self.index} ({self.name})"

    @property
    def all_holders(self) -> tuple[Holder, ...]:
        return unique((*self.holders, *(holder for part in self.instances for holder in part.all_holders)))

    @property
    def names(self) -> dict[str, tuple[int, int]]:
        return {instance.name: instance.place for instance in self.instances if instance.name}

    def is_model_of(self, models: Mapping[str, str]) -> bool:
        """Whether it is the model that a boot record has at its address, if that has any."""
        return models.get(self.pci_address, self.name) == self.name

    def keeping(self, stays: Callable[[Holder], bool]) -> Gpu:
        """The GPU as it would be with only the holders that stay."""
        instances = tuple(
            replace(
                instance,
                holders=tuple(filter(stays, instance.holders)),
                compute=tuple(replace(part, holders=tuple(filter(stays, part.holders))) for part in instance.compute),
            )
            for instance in self.instances
        )
        return replace(self, holders=tuple(filter(stays, self.holders)), instances=instances)


@dataclass(frozen=True)
class Want:
    """One GPU instance that a request asks for."""

    profile: Profile
    start: int | None = None
    compute: tuple[Compute, ...] = ()  # Patterns: a field that is None matches anything.
    keep_compute: bool = False  # An instance that has compute instances keeps them, whatever `compute` says.


@dataclass(frozen=True)
class Goal:
    """What a request asks of one GPU."""

    asked: str  # The request in words, for messages.
    enabled: bool | None = None  # None leaves the mode alone.
    choices: tuple[tuple[Want, ...], ...] | None = None  # Any one will do. None leaves the instances alone.
    names: Mapping[str, Want] | None = None  # Each is one of the wants. None leaves the slices their names.
    unresolved: bool = False  # The instances are not certain, or not known at all, until MIG is on.
    force: bool = True  # What is destroyed may take its contents with it.
    on_demand: tuple[Profile, ...] = ()  # The profiles of which any mix would do.


# Turns a snapshot of the host into goals, by GPU index.
Request = Callable[[Sequence[Gpu]], Dict[int, Goal]]
