"""The devices that a container can be given, and the nodes under /dev that make up each."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from ..errors import DriverError
from ..host import host_path, read_text
from ..mig.model import Gpu

MINORS_TABLE = "/proc/driver/nvidia-caps/mig-minors"


class Device(NamedTuple):
    selector: str
    uuid: str
    nodes: tuple[str, ...]


def live_devices(gpus: Sequence[Gpu]) -> list[Device]:
    """List every whole GPU and every slice. A GPU in MIG mode is no device itself."""
    has_slices = any(instance.compute for gpu in gpus for instance in gpu.instances)
    minors = _capability_minors() if has_slices else {}
    devices = []
    for gpu in gpus:
        parent = f"/dev/nvidia{gpu.minor}"
        if not gpu.enabled:
            devices.append(Device(str(gpu.index), gpu.uuid, (parent,)))
        for instance in gpu.instances:
            for compute in instance.compute:
                prefix = f"gpu{gpu.minor}/gi{instance.id}"
                nodes = [_node(minors, key) for key in (f"{prefix}/access", f"{prefix}/ci{compute.id}/access")]
                devices.append(Device(f"{gpu.index}:{compute.device_index}", str(compute.uuid), (parent, *nodes)))
    return devices


def _capability_minors() -> dict[str, str]:
    words = (read_text(host_path(MINORS_TABLE)) or "").split()
    return dict(zip(words[::2], words[1::2]))


def _node(minors: dict[str, str], key: str) -> str:
    if key not in minors:
        raise DriverError(f"{MINORS_TABLE} does not list {key}, so the device nodes of that slice are unknown.")
    return f"/dev/nvidia-caps/nvidia-cap{minors[key]}"
