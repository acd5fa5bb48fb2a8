"""Where NVIDIA's driver lies if it is not installed on the host, and whether it is ready.

The GPU Operator's driver pod loads the kernel module, and mounts its own file system at /run/nvidia/driver. That
happens minutes after the kubelet has started, and again at each restart of the pod. The paths here are the operator's.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .errors import DriverNotReady
from .host import host_path, read_text

USUAL_ROOT = "/run/nvidia/driver"
STATUS_FOLDER = "/run/nvidia/validations"
PROBED = f"{STATUS_FOLDER}/.driver-ctr-ready"  # Made by the pod's startup probe, and removed as the pod stops.
VALIDATED = f"{STATUS_FOLDER}/driver-ready"  # Made later by the operator's validator, for a driver of any origin.

_LIBRARY_FOLDERS = (
    *("", "/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"),
    *("/lib64", "/lib/x86_64-linux-gnu", "/lib/aarch64-linux-gnu"),
)
_PROGRAM_FOLDERS = ("", "/usr/bin", "/usr/sbin", "/bin", "/sbin")
# The pods of a ClusterPolicy, and of an NVIDIADriver. Their logs outlast a boot.
_POD_LOGS = ("*_nvidia-driver-daemonset-*", "*_nvidia-gpu-driver-*", "*_nvidia-vgpu-driver-*")


class DriverRoot(NamedTuple):
    path: str
    library: str  # NVML, as a path of the host.

    @property
    def device_root(self) -> str:
        """What to put before /dev. A root that is only a folder of files leaves the nodes to the host."""
        return self.path if host_path(f"{self.path}/dev").is_dir() else ""

    @property
    def nvidia_smi(self) -> str | None:
        """The path of nvidia-smi within the root."""
        return _find(self.path, _PROGRAM_FOLDERS, "nvidia-smi")


def find() -> DriverRoot | None:
    """The root of a driver container. None if the driver is the host's own, or is not there yet."""
    named = re.search(r"^NVIDIA_DRIVER_ROOT=(/.*)$", read_text(host_path(VALIDATED)) or "", re.MULTILINE)
    path = named[1].rstrip("/") if named else USUAL_ROOT
    library = _find(path, _LIBRARY_FOLDERS, "libnvidia-ml.so.1") if path else None
    return DriverRoot(path, path + library) if library else None


def arrival() -> str | None:
    """A token that is new each time such a driver has become ready. None while there is none."""
    root = find()
    if root is None or read_text(host_path(f"{STATUS_FOLDER}/.driver-daemons-status")) not in (None, "Ready"):
        return None
    try:
        # A driver that the operator does not run has no probe.
        status = host_path(PROBED if host_path(PROBED).exists() or has_pod() else root.library).stat()
    except FileNotFoundError:
        return None
    return f"{status.st_ino}-{status.st_ctime_ns}"


def has_pod() -> bool:
    return any(any(host_path("/var/log/pods").glob(pattern)) for pattern in _POD_LOGS)


def is_watched() -> bool:
    """Whether our boot units wait for such a driver. That tells of it after a boot, which empties /run."""
    return any(host_path("/etc/systemd/system").glob("slicewise-*.path"))


def not_ready() -> DriverNotReady:
    return DriverNotReady(
        "The GPU Operator's driver pod is not ready on this node. Run again once it is: "
        "`kubectl get pods -A -o wide -l app.kubernetes.io/component=nvidia-driver` shows it."
    )


def device_root() -> str:
    root = find()
    return root.device_root if root else ""


def has_node(node: str) -> bool:
    """Whether an NVIDIA device node, such as /dev/nvidia0, is where container runtimes take it from."""
    return host_path(device_root() + node).exists()


def _find(root: str, folders: tuple[str, ...], name: str) -> str | None:
    paths = (f"{folder}/{name}" for folder in folders)
    return next((path for path in paths if host_path(root + path).is_file()), None)
