"""A node's lines in gres.conf, and the device files that they name."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Sequence

from ..base.errors import DriverError, Invalid
from ..base.host import host_path, read_text
from ..nvidia.devices import make_slice_nodes, slice_nodes
from .gres import Device, Facts, label
from .gres_file import owned

LINK_FOLDER = "/dev/slicewise"


@dataclass(frozen=True)
class Style:
    """How a node's devices are listed. Boot units keep it in their record."""

    node: str
    autodetect: bool
    cores: bool
    links: bool
    # The node cannot rewrite a gres.conf that the controller keeps, so that file names links, which it can.
    central: bool
    sockets: int
    cores_per_socket: int


def listed(devices: Sequence[Device], autodetect: bool) -> list[Device]:
    """The devices that need a line of their own, in an order that outlasts new instance ids.

    Whole GPUs come first because Slurm sorts the lines with Links before the others.
    """
    static = [device for device in devices if not (autodetect and device.is_nvidia)]
    return sorted(static, key=lambda device: (not device.is_nvidia, device.is_slice, rank(device.gpu), device.type))


def rank(gpu: Facts) -> int:
    """A GPU's place in its vendor's numbering. ROCm counts in the order of loading, which the render nodes show."""
    return (gpu["minor"] or 0) if gpu["vendor"] == "amd" else gpu["index"]


def gres_lines(devices: Sequence[Device], style: Style) -> list[str]:
    static = listed(devices, style.autodetect)
    lines = [{"AutoDetect": "nvml"}] if style.autodetect else []
    # Slurm wants the same variables on all of a node's GPUs. In 26.05, those that it detects get only these.
    flags = ",".join(sorted({f"{device.gpu['vendor']}_gpu_env" for device in devices}))
    for position, device in enumerate(static):
        files = list(_links(device, position)) if style.central else device_files(device)
        line = {} if style.autodetect else {"AutoDetect": "off"}
        line.update({"Name": "gpu", "Type": device.type} if device.type else {"Name": "gpu"})
        line["MultipleFiles" if files[1:] else "File"] = ",".join(files)
        if style.cores and device.gpu["cpu_affinity"]:
            line["Cores"] = _cores(device, style)
        if style.links and not style.autodetect and device.is_nvidia and not device.is_slice:
            line["Links"] = ",".join(str(_link_count(device, other)) for other in static)
        lines.append({**line, "Flags": flags})
    # Even a node without devices needs a line, against a global AutoDetect.
    return [owned(style.node, line) for line in lines or [{"AutoDetect": "off"}]]


def listing(
    gpus: Sequence[Facts], devices: Sequence[Device], style: Style, mode: str, changing: bool = False
) -> dict[str, Any]:
    """What decides a node's lines, as plain data, since the controller may keep them. Slices to come have no files."""
    present = [device for device in devices if not changing or (device.is_nvidia and not device.is_slice)]
    by_own_name = [device for device in present if not style.central or (style.autodetect and device.is_nvidia)]
    return {
        **{key: getattr(style, key) for key in ("node", "autodetect", "cores", "links")},
        "mode": mode,
        "lines": None if changing else gres_lines(devices, style),
        "devices": [
            {"type": one.type, "files": device_files(one), "vendor": one.gpu["vendor"], "name": one.detected_name}
            for one in present
        ],
        "leaves_out": len(devices) < sum(len(gpu["devices"] or ()) or 1 for gpu in gpus),
        "lasting_files": [file for device in by_own_name if not device.is_slice for file in device_files(device)],
    }


def device_files(device: Device) -> list[str]:
    if not device.is_nvidia:
        return [device.facts["render_node"]]
    minor = device.gpu["minor"]
    if minor is None:
        raise DriverError(f"The driver gives no minor number for {label(device.gpu)}, so it has no device file.")
    if not device.is_slice:
        return [f"/dev/nvidia{minor}"]
    return list(slice_nodes(minor, device.facts["gpu_instance_id"], device.facts["compute_instance_id"]))


def files_differ(devices: Sequence[Device], style: Style) -> bool:
    """Whether `make_files` has anything to do."""
    return bool(_missing_files(devices)) or _present_links() != _wanted_links(devices, style)


def make_files(devices: Sequence[Device], style: Style) -> None:
    """Make the device files and the links that slurmd will look for."""
    if _missing_files(devices):
        with suppress(DriverError):
            make_slice_nodes()
    missing = _missing_files(devices)
    if missing:
        raise DriverError(f"Slurm needs {', '.join(missing)}, which `nvidia-smi -L` did not create.")
    wanted = _wanted_links(devices, style)
    for link in _present_links():
        host_path(link).unlink()
    for link, target in wanted.items():
        host_path(LINK_FOLDER).mkdir(mode=0o755, exist_ok=True)
        host_path(link).symlink_to(target)


def _missing_files(devices: Sequence[Device]) -> list[str]:
    return sorted({file for device in devices for file in device_files(device) if not host_path(file).exists()})


def _wanted_links(devices: Sequence[Device], style: Style) -> dict[str, str]:
    static = listed(devices, style.autodetect) if style.central else []
    return {link: file for position, device in enumerate(static) for link, file in _links(device, position).items()}


def _present_links() -> dict[str, str]:
    return {f"{LINK_FOLDER}/{path.name}": os.readlink(path) for path in host_path(LINK_FOLDER).glob("*")}


def _links(device: Device, position: int) -> dict[str, str]:
    """The position comes first, since Slurm numbers the devices in the order of their files' names.

    With the type in the name, a GPU that is gone leaves a link missing, and never pointing at another kind.
    """
    files = device_files(device)
    return {f"{LINK_FOLDER}/{position}_{device.type}_{part}": file for part, file in zip(("gpu", "gi", "ci"), files)}


def _cores(device: Device, style: Style) -> str:
    """Slurm numbers cores socket by socket, and takes only whole sockets."""
    socket_of = {
        int(path.parts[-3][3:]): int(read_text(path) or 0)
        for path in host_path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/physical_package_id")
    }
    sockets = sorted(set(socket_of.values()))
    near = sorted({sockets.index(socket_of[cpu]) for cpu in device.gpu["cpu_affinity"] if cpu in socket_of})
    if len(sockets) != style.sockets or not near:
        raise Invalid(
            f"Cannot tell the cores near {label(device.gpu)}: the kernel shows {len(sockets)} sockets and Slurm "
            f"is given {style.sockets}. Set slurm_gres_cores: false."
        )
    size = style.cores_per_socket
    return ",".join(f"{socket * size}-{(socket + 1) * size - 1}" for socket in near)


def _link_count(device: Device, other: Device) -> int:
    if other is device:
        return -1
    if other.is_slice or not other.is_nvidia:
        return 0
    near, far = _link_ends(device), _link_ends(other)
    return near[other.gpu["pci_address"]] + min(near["switch"], far["switch"])


def _link_ends(device: Device) -> Counter[str]:
    links = device.gpu["links"]["nvlinks"] or []
    return Counter("switch" if link["remote_type"] == "switch" else link["remote_pci_address"] for link in links)
