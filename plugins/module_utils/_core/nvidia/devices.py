"""The devices that a container can be given, and the nodes under /dev that make up each."""

from __future__ import annotations

import re
import shutil
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Sequence

from ..base import driver_root
from ..base.errors import DriverError
from ..base.host import host_path, read_text, run
from .driver import Driver
from .model import Gpu
from .nvml import session

MINORS_TABLE = "/proc/driver/nvidia-caps/mig-minors"


class Device(NamedTuple):
    selector: str
    uuid: str
    nodes: tuple[str, ...]
    name: str | None = None

    def named_by(self, strategy: str) -> str:
        """The device's name under one of nvidia-ctk's strategies."""
        prefix = "" if strategy != "type-index" else "mig" if ":" in self.selector else "gpu"
        return self.uuid if strategy == "uuid" else prefix + self.selector


def healthy_gpus() -> tuple[list[Gpu], bool]:
    """The GPUs that answer, and whether another does not. A dead one must not cost the others their names."""
    with session() as nvml:
        driver = Driver(nvml)
        gpus = driver.readable()
        return gpus, len(gpus) < len(driver.indexes())


def live_devices(gpus: Sequence[Gpu]) -> list[Device]:
    """List every whole GPU and every slice. A GPU in MIG mode is no device itself."""
    devices = []
    for gpu in gpus:
        if not gpu.enabled:
            devices.append(_whole(gpu))
        for instance in gpu.instances:
            for compute in instance.compute:
                nodes = slice_nodes(gpu.minor, instance.id, compute.id)
                devices.append(Device(f"{gpu.index}:{compute.device_index}", str(compute.uuid), nodes, instance.name))
    return devices


def parents(gpus: Sequence[Gpu]) -> list[Device]:
    return [_whole(gpu) for gpu in gpus if gpu.enabled]


def slice_nodes(gpu_minor: int | None, instance_id: int | None, compute_id: int | None) -> tuple[str, ...]:
    """Return the nodes of a slice's GPU, GPU instance and compute instance."""
    minors, instance = _capability_minors(), f"gpu{gpu_minor}/gi{instance_id}"
    keys = (f"{instance}/access", f"{instance}/ci{compute_id}/access")
    return (f"/dev/nvidia{gpu_minor}", *(_node(minors, key) for key in keys))


def gpu_node_of(node: str) -> str | None:
    """The node of the GPU that has or can get this node."""
    if node.startswith("/dev/nvidia-caps/"):
        return _gpus_by_capability(host_path(MINORS_TABLE)).get(node)
    return node if re.fullmatch(r"/dev/nvidia\d+", node) else None


def make_slice_nodes() -> None:
    """The kernel makes no device node for a new slice. nvidia-smi does, as it lists them."""
    root = driver_root.find()
    if root and (program := root.nvidia_smi):
        # It makes them in the /dev that it sees. Pods get those of the driver's root, and Slurm those of the host.
        if root.device_root:
            run(["chroot", str(host_path(root.path)), program, "-L"])
        run(["env", f"LD_PRELOAD={host_path(root.library)}", str(host_path(root.path + program)), "-L"])
    elif shutil.which("nvidia-smi"):
        run(["nvidia-smi", "-L"])


def missing_nodes(devices: Sequence[Device]) -> list[str]:
    root = driver_root.device_root()
    return sorted({node for device in devices for node in device.nodes if not host_path(root + node).exists()})


def _whole(gpu: Gpu) -> Device:
    return Device(str(gpu.index), gpu.uuid, (f"/dev/nvidia{gpu.minor}",))


def _capability_minors() -> dict[str, str]:
    return _read_table(host_path(MINORS_TABLE))


@lru_cache(maxsize=1)
def _read_table(path: Path) -> dict[str, str]:
    """The table lists every instance that could exist, so it never changes."""
    words = (read_text(path) or "").split()
    if not words:
        raise DriverError(f"{MINORS_TABLE} cannot be read, so the device nodes of the slices are unknown.")
    return dict(zip(words[::2], words[1::2]))


@lru_cache(maxsize=1)
def _gpus_by_capability(path: Path) -> dict[str, str]:
    pairs = re.findall(r"gpu(\d+)/\S+ (\d+)", read_text(path) or "")
    return {f"/dev/nvidia-caps/nvidia-cap{minor}": f"/dev/nvidia{gpu}" for gpu, minor in pairs}


def _node(minors: dict[str, str], key: str) -> str:
    if key not in minors:
        raise DriverError(f"{MINORS_TABLE} does not list {key}, so the device nodes of that slice are unknown.")
    return f"/dev/nvidia-caps/nvidia-cap{minors[key]}"
