"""Read GPUs from the driver, and write single steps to it."""

from __future__ import annotations

from ctypes import byref, c_uint
from dataclasses import dataclass, field, replace
from typing import Any, Iterator

from ..base.errors import DriverError
from ..gpus.dead_gpus import nvidia_labels
from ..gpus.exclusion import ADVICE, Exclusion
from ..gpus.selection import pci_address
from . import awaiting_reset
from .model import Compute, ComputeProfile, Gpu, Instance, Process, Profile
from .names import computed_name
from .nvml import (
    FUNCTION_NOT_FOUND,
    IN_USE,
    INVALID_ARGUMENT,
    NEEDS_RESET,
    NO_PERMISSION,
    NOT_FOUND,
    NOT_SUPPORTED,
    Nvml,
    NvmlError,
    optional_session,
    session,
    text,
)
from .slice_names import with_names

MIB = 1024 * 1024

_AMPERE = 7
_VGPU_GUEST = 2
_MOST_ITEMS = 32  # Above any count of profiles, instances or placements.
_NO_SUCH_PROFILE = (NOT_SUPPORTED, INVALID_ARGUMENT)
_UNAVAILABLE = (NOT_SUPPORTED, FUNCTION_NOT_FOUND)
_NEEDED_SYMBOLS = (
    "nvmlComputeInstanceGetInfo_v2",
    "nvmlDeviceCreateGpuInstanceWithPlacement",
    "nvmlDeviceGetComputeRunningProcesses_v2",
    "nvmlDeviceGetGpuInstancePossiblePlacements_v2",
)


def read_gpus(excluded: Exclusion) -> list[Gpu]:
    """Take one snapshot of a host that may have no NVIDIA GPU at all."""
    with optional_session() as nvml:
        return Driver(nvml).snapshot(excluded) if nvml else []


def require_gpus() -> None:
    """Raise unless the driver is up and sees a GPU."""
    with session() as nvml:
        if not Driver(nvml).indexes():
            raise DriverError("The driver sees no GPU.")


@dataclass
class _Known:
    """The slow readings of a GPU that has MIG on."""

    profiles: tuple[Profile, ...] = ()
    offered: dict[int, tuple[ComputeProfile, ...]] = field(default_factory=dict)  # By the id of a profile.
    devices: dict[tuple[Any, Any], tuple[int, str]] = field(default_factory=dict)
    devices_of: list[Instance] | None = None  # The instances that `devices` was read for.


class Driver:
    """Handles are fetched anew for each step: a mode change may rebind the GPU, and ids are reused."""

    def __init__(self, nvml: Nvml) -> None:
        self._nvml = nvml

    def indexes(self) -> range:
        return range(self._nvml.call("DeviceGetCount"))

    def handle(self, index: int) -> Any:
        return self._nvml.call("DeviceGetHandleByIndex", index)

    def snapshot(self, excluded: Exclusion, contents: bool = True) -> list[Gpu]:
        gpus, errors = self.read_all(excluded, contents)
        if errors:
            raise errors[0]
        return gpus

    def readable(self) -> list[Gpu]:
        return self.read_all(Exclusion())[0]

    def read_all(self, excluded: Exclusion, contents: bool = True) -> tuple[list[Gpu], list[NvmlError]]:
        """Return the GPUs that can be read, and why each other one cannot, unless it is excluded."""
        gpus, errors = [], {}
        for index in self.indexes():
            try:
                gpus.append(self.read(index, contents=contents))
            except NvmlError as error:
                is_its_own = error.code not in (NO_PERMISSION, FUNCTION_NOT_FOUND)
                errors[index] = NvmlError(f"{error} {ADVICE}", error.code) if is_its_own else error
        labels = nvidia_labels(errors, gpus)
        return gpus, [
            NvmlError(str(errors[index]).replace(f"GPU {index}", labels[index], 1), errors[index].code)
            for index in excluded.faults(errors, gpus)
        ]

    def read(self, index: int, afresh: bool = False, contents: bool = True) -> Gpu:
        """Read one GPU. Only `afresh` finds the new UUID of a slice that another tool remade while NVML was open."""
        if afresh:
            self._known(index).devices_of = None
        try:
            return self.with_contents(self.identify(index)) if contents else self.identify(index)
        except NvmlError as error:
            raise NvmlError(f"Cannot read GPU {index}: {error}", error.code) from None

    def identify(self, index: int) -> Gpu:
        """Read what any user may: the GPU's identity and mode."""
        try:
            return self._identify(index)
        except NvmlError as error:
            if error.code == NEEDS_RESET and (gpu := awaiting_reset.recall(index)):
                return gpu
            raise

    def _identify(self, index: int) -> Gpu:
        nvml, handle = self._nvml, self.handle(index)
        pci = nvml.call("DeviceGetPciInfo", handle)
        memory = nvml.reading("DeviceGetMemoryInfo", handle)
        mode = nvml.ask("DeviceGetMigMode", handle)
        return Gpu(
            index=index,
            uuid=text(nvml.call("DeviceGetUUID", handle)),
            name=text(nvml.call("DeviceGetName", handle)),
            pci_address=pci_address(text(pci.busId)) or text(pci.busId),
            pci_id=pci.pciDeviceId,
            pci_subsystem_id=pci.pciSubSystemId,
            minor=nvml.reading("DeviceGetMinorNumber", handle),
            memory_mib=memory.total // MIB if memory else None,
            supported=mode is not None,
            enabled=bool(mode and mode[0]),
            pending=bool(mode and mode[1]),
            keeps_mode=nvml.reading("DeviceGetArchitecture", handle) in (_AMPERE, None),
            is_vgpu=nvml.reading("DeviceGetVirtualizationMode", handle) == _VGPU_GUEST,
        )

    def with_contents(self, gpu: Gpu) -> Gpu:
        """Add the profiles, instances and processes, which take root under MIG."""
        try:
            return self._with_contents(gpu)
        except NvmlError as error:
            if error.code != NEEDS_RESET or gpu.pending == gpu.enabled:
                raise
        from .in_use import possible_users  # Not for a converged host.

        # The driver takes no change of mode over instances, so there are none. Whoever has the GPU open is a job.
        return replace(gpu, processes=tuple(Process(pid, None, -1, -1) for pid in sorted(possible_users(gpu))))

    def _with_contents(self, gpu: Gpu) -> Gpu:
        handle = self.handle(gpu.index)
        if gpu.supported:
            self._nvml.require(*_NEEDED_SYMBOLS)
            gpu = replace(gpu, profiles=self._profiles(handle, gpu))
        if gpu.enabled:
            if not gpu.profiles:
                raise NvmlError("MIG is on, and the driver lists no profiles.", NOT_SUPPORTED)
            instances = sorted(self._instances(handle, gpu), key=lambda instance: instance.start)
            gpu = with_names(replace(gpu, instances=self._with_devices(handle, gpu, instances)))
        return replace(gpu, processes=self._processes(handle))

    def set_mode(self, gpu: Gpu, enabled: bool) -> int:
        """Request a mode and return the activation status. Only reading the mode back tells the outcome."""
        status = self._nvml.ask("DeviceSetMigMode", self.handle(gpu.index), int(enabled), absent=(IN_USE,))
        if enabled == gpu.enabled:
            awaiting_reset.forget(gpu.index)
        elif self._nvml.ask("DeviceGetMigMode", self.handle(gpu.index), absent=(NEEDS_RESET,)) is None:
            awaiting_reset.remember(gpu)
        return IN_USE if status is None else status

    def create_instance(self, gpu: Gpu, instance: Instance) -> tuple[ComputeProfile, ...]:
        """Create a GPU instance and return the compute profiles that it offers."""
        placement = self._nvml.binding.c_nvmlGpuInstancePlacement_t(instance.start, instance.profile.size)
        created = self._nvml.call(
            "DeviceCreateGpuInstanceWithPlacement", self.handle(gpu.index), instance.profile.id, byref(placement)
        )
        return self._compute_profiles(gpu, instance.profile, created)

    def destroy_instance(self, gpu: Gpu, instance: Instance) -> None:
        self._nvml.call("GpuInstanceDestroy", self._instance_handle(gpu, instance))

    def create_compute(self, gpu: Gpu, instance: Instance, compute: Compute) -> None:
        self._known(gpu.index).devices_of = None
        handle = self._instance_handle(gpu, instance)
        if compute.start is None or compute.slices == instance.profile.slices:
            self._nvml.call("GpuInstanceCreateComputeInstance", handle, compute.profile_id)
            return
        size = next(profile.size for profile in instance.compute_profiles if profile.id == compute.profile_id)
        placement = self._nvml.binding.c_nvmlComputeInstancePlacement_t(compute.start, size)
        self._nvml.call("GpuInstanceCreateComputeInstanceWithPlacement", handle, compute.profile_id, byref(placement))

    def destroy_compute(self, gpu: Gpu, instance: Instance, compute: Compute) -> None:
        self._nvml.call("ComputeInstanceDestroy", self._compute_handle(gpu, instance, compute))

    def _known(self, index: int) -> _Known:
        return self._nvml.known.setdefault(index, _Known())

    def _profiles(self, handle: Any, gpu: Gpu) -> tuple[Profile, ...]:
        listed = self._known(gpu.index).profiles if gpu.enabled else ()
        if not listed:
            # Version 2 has the name, but old drivers lack it and others refuse it while MIG is off.
            listed = tuple(self._listed(handle, gpu, version=2)) or tuple(self._listed(handle, gpu, version=1))
        if not gpu.enabled:
            return listed if _is_consistent(listed) else ()
        self._known(gpu.index).profiles = listed
        profiles = (
            replace(
                profile if profile.starts else self._placed_as_found(handle, profile),
                free=self._nvml.reading("DeviceGetGpuInstanceRemainingCapacity", handle, profile.id),
            )
            for profile in listed
        )
        return tuple(profile for profile in profiles if profile.starts)

    def _placed_as_found(self, handle: Any, profile: Profile) -> Profile:
        """A profile without placements cannot be planned with, but its instances must not be overlooked."""
        instances = self._list("DeviceGetGpuInstances", handle, profile.id, "c_nvmlGpuInstance_t", optional=True)
        placements = [self._nvml.call("GpuInstanceGetInfo", instance).placement for instance in instances]
        return replace(profile, **_places(placements))

    def _listed(self, handle: Any, gpu: Gpu, version: int) -> Iterator[Profile]:
        absent = (*_NO_SUCH_PROFILE, FUNCTION_NOT_FOUND) if version > 1 else _NO_SUCH_PROFILE
        for kind in range(_MOST_ITEMS):
            info = self._nvml.ask("DeviceGetGpuInstanceProfileInfo", handle, kind, version=version, absent=absent)
            if info is None:
                continue
            placements = self._list(
                "DeviceGetGpuInstancePossiblePlacements", handle, info.id, "c_nvmlGpuInstancePlacement_t", optional=True
            )
            if not placements and not gpu.enabled:
                continue
            name = text(getattr(info, "name", "")).replace("MIG ", "").strip()
            if not name and gpu.memory_mib is None:
                raise NvmlError("The driver names no profiles and hides the memory size. Run as root.", NO_PERMISSION)
            yield Profile(
                id=info.id,
                name=name or computed_name(kind, info.sliceCount, info.memorySizeMB, gpu.memory_mib or 0),
                slices=info.sliceCount,
                memory_mib=info.memorySizeMB,
                sms=info.multiprocessorCount,
                total=info.instanceCount,
                is_guess=not name and not gpu.enabled,
                engines=(info.decoderCount, info.encoderCount, info.jpegCount, info.ofaCount),
                **_places(placements),
            )

    def _instances(self, handle: Any, gpu: Gpu) -> Iterator[Instance]:
        for profile in gpu.profiles:
            for instance in self._list("DeviceGetGpuInstances", handle, profile.id, "c_nvmlGpuInstance_t"):
                info = self._nvml.call("GpuInstanceGetInfo", instance)
                offered = tuple(
                    replace(
                        kind,
                        free=self._nvml.reading("GpuInstanceGetComputeInstanceRemainingCapacity", instance, kind.id),
                    )
                    for kind in self._compute_profiles(gpu, profile, instance)
                )
                compute = self._compute_instances(instance, offered)
                yield Instance(
                    profile=profile,
                    start=info.placement.start,
                    compute=tuple(sorted(compute, key=lambda part: part.id or 0)),
                    id=info.id,
                    compute_profiles=offered,
                )

    def _compute_profiles(self, gpu: Gpu, profile: Profile, instance: Any) -> tuple[ComputeProfile, ...]:
        """Instances of one profile offer the same, and differ only in what is free."""
        offered = self._known(gpu.index).offered
        if not offered.get(profile.id):
            offered[profile.id] = tuple(self._listed_compute(instance))
        return offered[profile.id]

    def _listed_compute(self, instance: Any) -> Iterator[ComputeProfile]:
        for kind in range(_MOST_ITEMS // 2):
            info = self._nvml.ask(
                "GpuInstanceGetComputeInstanceProfileInfo", instance, kind, 0, version=1, absent=_NO_SUCH_PROFILE
            )
            if info is None:
                continue
            placements = self._list(
                "GpuInstanceGetComputeInstancePossiblePlacements",
                instance,
                info.id,
                "c_nvmlComputeInstancePlacement_t",
                optional=True,
            )
            yield ComputeProfile(
                id=info.id,
                slices=info.sliceCount,
                total=info.instanceCount,
                sms=info.multiprocessorCount,
                **_places(placements),
            )

    def _compute_instances(self, instance: Any, offered: tuple[ComputeProfile, ...]) -> Iterator[Compute]:
        for profile in offered:
            for compute in self._list(
                "GpuInstanceGetComputeInstances", instance, profile.id, "c_nvmlComputeInstance_t"
            ):
                info = self._nvml.call("ComputeInstanceGetInfo", compute)
                start = info.placement.start if profile.starts else None
                yield Compute(profile.slices, profile.id, start, info.id)

    def _with_devices(self, handle: Any, gpu: Gpu, instances: list[Instance]) -> tuple[Instance, ...]:
        """Add each device's index and UUID. Listing those can take 10 seconds under load."""
        known = self._known(gpu.index)
        if known.devices_of != instances and any(instance.compute for instance in instances):
            known.devices, known.devices_of = dict(self._mig_devices(handle)), instances

        def as_device(instance: Instance, part: Compute) -> Compute:
            index, uuid = known.devices.get((instance.id, part.id)) or (None, self._mig_uuid(gpu, instance, part))
            return replace(part, uuid=uuid, device_index=index)

        return tuple(replace(one, compute=tuple(as_device(one, part) for part in one.compute)) for one in instances)

    def _mig_devices(self, handle: Any) -> Iterator[tuple[tuple[int, int], tuple[int, str]]]:
        """Yield the ids of each device's GPU instance and compute instance, with its index and UUID."""
        nvml = self._nvml
        for index in range(nvml.call("DeviceGetMaxMigDeviceCount", handle)):
            device = nvml.ask("DeviceGetMigDeviceHandleByIndex", handle, index, absent=(NOT_FOUND, INVALID_ARGUMENT))
            if device is not None:
                ids = nvml.call("DeviceGetGpuInstanceId", device), nvml.call("DeviceGetComputeInstanceId", device)
                yield ids, (index, text(nvml.call("DeviceGetUUID", device)))

    def _mig_uuid(self, gpu: Gpu, instance: Instance, compute: Compute) -> str | None:
        """The UUID of a slice that has no handle by index. nvml.h allows this call to give the whole GPU instead."""
        info = self._nvml.call("ComputeInstanceGetInfo", self._compute_handle(gpu, instance, compute))
        uuid = text(self._nvml.reading("DeviceGetUUID", info.device) or "")
        return uuid if uuid.startswith("MIG-") else None

    def _compute_handle(self, gpu: Gpu, instance: Instance, compute: Compute) -> Any:
        return self._nvml.call("GpuInstanceGetComputeInstanceById", self._instance_handle(gpu, instance), compute.id)

    def _processes(self, handle: Any) -> tuple[Process, ...] | None:
        lists = [self._process_list(handle, kind) for kind in ("Compute", "Graphics", "MPSCompute")]
        if lists[0] is None:
            return None
        found = {
            (entry.pid, entry.gpuInstanceId, entry.computeInstanceId): entry.usedGpuMemory
            for entries in lists
            for entry in entries or ()
        }
        return tuple(
            Process(pid, None if used is None else used // MIB, instance_id, compute_id)
            for (pid, instance_id, compute_id), used in found.items()
        )

    def _process_list(self, handle: Any, kind: str) -> list[Any] | None:
        entries = self._nvml.ask(f"DeviceGet{kind}RunningProcesses_v3", handle, absent=_UNAVAILABLE)
        if entries is None:
            entries = self._nvml.ask(f"DeviceGet{kind}RunningProcesses_v2", handle, absent=_UNAVAILABLE)
        return entries

    def _instance_handle(self, gpu: Gpu, instance: Instance) -> Any:
        for handle in self._list(
            "DeviceGetGpuInstances", self.handle(gpu.index), instance.profile.id, "c_nvmlGpuInstance_t"
        ):
            if self._nvml.call("GpuInstanceGetInfo", handle).placement.start == instance.start:
                return handle
        raise DriverError(f"{instance.label} is gone. Is another tool changing this GPU?")

    def _list(self, name: str, owner: Any, profile_id: int | None, item_type: str, optional: bool = False) -> list[Any]:
        """Call one of the functions that fill the caller's array."""
        items, count = (getattr(self._nvml.binding, item_type, c_uint) * _MOST_ITEMS)(), c_uint(_MOST_ITEMS)
        absent = (*_UNAVAILABLE, INVALID_ARGUMENT) if optional else ()
        status = self._nvml.ask(name, owner, profile_id, items, byref(count), absent=absent)
        return [] if status is None else items[: count.value]


def _places(placements: list[Any]) -> dict[str, Any]:
    return {"starts": tuple(sorted(one.start for one in placements)), "size": placements[0].size if placements else 0}


def _is_consistent(profiles: tuple[Profile, ...]) -> bool:
    """While MIG is off an A30 lists wrong counts, and a name twice. No list is better than that one.

    Only the OFA engine, of which a card has one, keeps a profile from being at all its positions at once.
    """
    has_counts = all(profile.total == len(profile.starts) for profile in profiles if not profile.engines[-1])
    return has_counts and len({profile.name for profile in profiles}) == len(profiles)
