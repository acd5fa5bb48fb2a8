"""GPUs and slices under the names that the other modules use, and the DCGM entities behind them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.errors import DriverError, Invalid
from ..base.values import as_list, folded, shown, text_list
from ..nvidia.model import Gpu
from ..nvidia.names import parse_profile
from .dcgmi import ENGINE_UNIT
from .output import Entity, Place

MAX_NAMES = 1024

_PROFILE = re.compile(r"([0-9]c\.)?[0-9]g")


@dataclass(frozen=True)
class Device:
    """A whole GPU or a slice."""

    gpu: int
    selector: str
    uuid: str | None
    profile: str | None
    place: Place

    def entity(self, entities: Mapping[Place, Entity]) -> Entity:
        if self.place not in entities:
            raise DriverError(
                f"The driver has the device {self.selector} ({self.uuid}) and DCGM does not. Restart {ENGINE_UNIT}."
            )
        return entities[self.place]


def required(gpus: list[Gpu]) -> list[Gpu]:
    if not gpus:
        raise Invalid("This host has no NVIDIA GPU, so DCGM has nothing to show. Leave it out of the task.")
    return gpus


def whole(gpu: Gpu) -> Device:
    return Device(gpu.index, str(gpu.index), gpu.uuid, None, Place(gpu.uuid))


def slices(gpu: Gpu) -> list[Device]:
    """A slice that fills its GPU instance stands for that instance, which is the level that the exporter shows."""
    by_index = {
        part.device_index or 0: Device(
            gpu.index,
            f"{gpu.index}:{part.device_index}",
            part.uuid,
            instance.profile.compute_name(part.slices),
            Place(gpu.uuid, instance.id, None if part.slices == instance.profile.slices else part.id),
        )
        for instance in gpu.instances
        for part in instance.compute
    }
    return [by_index[index] for index in sorted(by_index)]


def parse_device_names(value: Any) -> list[str]:
    """Read a `devices` option."""
    for item in as_list(value):
        if isinstance(item, int) and item >= 60:
            raise Invalid(
                f"`devices` holds the number {item}, which is how YAML reads {item // 60}:{item % 60} without quotes. "
                "Put it in quotes."
            )
    names = text_list([re.sub(r"\bmig\s+", "", folded(item)) for item in as_list(value)])
    if not 1 <= len(names) <= MAX_NAMES:
        raise Invalid(f"`devices` must hold `all`, or 1 to {MAX_NAMES} selectors, UUIDs or profiles, not {len(names)}.")
    return names


def find_devices(gpus: Sequence[Gpu], names: Sequence[str]) -> tuple[list[Device], list[str]]:
    """Return the devices that the names match, and the names that match none."""
    matches = {name: [device for gpu in gpus for device in _matching(name, gpu)] for name in names}
    found = {device for devices in matches.values() for device in devices}
    in_order = [device for gpu in gpus for device in (whole(gpu), *slices(gpu)) if device in found]
    return in_order, [name for name, devices in matches.items() if not devices and name != "all"]


def no_such_devices(gpus: Sequence[Gpu], names: Sequence[str]) -> str:
    present = [
        f"{device.selector} ({device.profile or 'whole GPU'})" for gpu in gpus for device in (whole(gpu), *slices(gpu))
    ]
    return f"No device matches {shown(', '.join(names))}. The selected GPUs have: {', '.join(present) or 'none'}."


def _matching(name: str, gpu: Gpu) -> list[Device]:
    if name == "all":
        return slices(gpu) if gpu.enabled else [whole(gpu)]
    if not _PROFILE.match(name):
        return [device for device in (whole(gpu), *slices(gpu)) if name in (device.selector, folded(device.uuid))]
    wanted = parse_profile(name)
    if not any(map(wanted.matches, gpu.profiles)):
        return []
    profile = wanted.resolve(gpu)
    instances = {instance.id for instance in gpu.instances if instance.profile.id == profile.id}
    part = wanted.compute_slices and profile.compute_name(wanted.compute_slices)
    return [
        device for device in slices(gpu) if device.place.gpu_instance_id in instances and part in (None, device.profile)
    ]
