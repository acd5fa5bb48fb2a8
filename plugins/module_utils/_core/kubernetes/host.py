"""What the host itself knows of its part in Kubernetes: who it is, its devices, and what the kubelet has of them."""

from __future__ import annotations

import json
import socket
from typing import Any, Mapping, Sequence

from ..base import driver_root, kubelet
from ..base.errors import DriverError, DriverNotReady, GpuError
from ..base.holder import named, unique
from ..base.host import host_path, read_text
from ..base.processes import Process, process_table
from ..gpus.exclusion import Exclusion
from ..holders.claim import Device
from ..holders.nvidia import mark
from ..holders.pods import Kubelet, pod_of
from ..holders.rule import BusyRule
from ..nvidia.devices import live_devices, make_slice_nodes, missing_nodes
from ..nvidia.driver import read_gpus
from ..nvidia.facts import devices
from ..nvidia.model import Gpu
from ..run.runs import Run
from .plugin import running_plugins

_WITH_HOLDERS = ("evict", "vacate")
_RESUMING = ("sync", "release")


def read_host(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    run, excluded = Run.of(options), Exclusion.of(options)
    if options["step"] == "plan":
        run.last_stamp()
    else:
        with run.changing_host(check_mode):
            pass  # The node is changed from the controller. The stamp keeps another run from doing so too.
    if options["step"] == "rejoin":
        return {"has_driver": driver_root.arrival() is not None}  # NVML is left to the boot units.
    table = process_table()
    identity = {
        "boot_id": read_text(host_path("/proc/sys/kernel/random/boot_id")),
        "names": [*kubelet.option(table, "hostname-override"), socket.gethostname()],
    }
    try:
        gpus = read_gpus(excluded)
    except DriverNotReady as error:
        if options["step"] != "plan":
            raise
        return {**identity, "gpus": None, "unread_because": str(error)}
    if options["step"] in _RESUMING and not check_mode:
        _require_nodes(gpus, run, excluded)
    result = {
        **identity,
        "gpus": [_entry(gpu, excluded) for gpu in gpus],
        "has_unread_gpus": bool(excluded.unseen(gpus)),
        "registered": _registered(table),
        "plugins": running_plugins(table),
        "pods_on_split_gpus": _pods_on_split_gpus(table, gpus),
    }
    if options["step"] in _WITH_HOLDERS:
        marked = mark(gpus, BusyRule.of(options, run))
        pods = {holder: pod_of(holder) for holder in unique(one for gpu in marked for one in gpu.all_holders)}
        result["holding_pods"] = sorted({uid for uid in pods.values() if uid})
        result["other_holders"] = named([holder for holder, uid in pods.items() if not uid])
    return result


def read_for_plan(options: Mapping[str, Any]) -> dict[str, Any] | None:
    """For the run that plans MIG. On an error the participant's own run follows, and reports it."""
    try:
        return read_host({**options, "step": "plan"}, check_mode=True)
    except (GpuError, OSError):
        return None


def _require_nodes(gpus: Sequence[Gpu], run: Run, excluded: Exclusion) -> None:
    """With CDI, the GPU Operator's default, a pod cannot start on a slice that lacks them."""
    slices = live_devices([gpu for gpu in gpus if gpu.enabled and gpu not in excluded])
    if missing_nodes(slices):
        make_slice_nodes()
    if (missing := missing_nodes(slices)) and not run.is_reverting:
        raise DriverError(f"{missing[0]} is missing. Install nvidia-smi and nvidia-modprobe, which make such nodes.")


def _pods_on_split_gpus(table: Mapping[int, Process], gpus: Sequence[Gpu]) -> list[str]:
    """The pods that were given a whole GPU which is now in MIG mode."""
    split = [Device("nvidia", gpu.index, (gpu.uuid,)) for gpu in gpus if gpu.enabled]
    claims = Kubelet(table, ()).claims() if split else []
    return [str(one.holder.id) for one in claims if any(uuid.names(gpu) for uuid in one.uuids for gpu in split)]


def _entry(gpu: Gpu, excluded: Exclusion) -> dict[str, Any]:
    return {
        "index": gpu.index,
        "pci_address": gpu.pci_address,
        "is_excluded": gpu in excluded,
        "mig": {"enabled": gpu.enabled},
        "devices": [{"uuid": device["uuid"], "profile": device["profile"]} for device in devices(gpu)],
    }


def _registered(table: Mapping[int, Process]) -> dict[str, list[str]] | None:
    """The healthy devices that the plugins last listed, by resource. A former distribution may have left its file."""
    paths = [path for path in (folder / kubelet.CHECKPOINT for folder in kubelet.folders(table)) if path.exists()]
    if not paths:
        return None
    newest = max(paths, key=lambda path: path.stat().st_mtime)
    try:
        registered = json.loads(newest.read_bytes())["Data"]["RegisteredDevices"] or {}
        return {resource: list(map(kubelet.device_id, ids or ())) for resource, ids in registered.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DriverError(f"{newest} is not as the kubelet writes it, so its devices are not known.") from None
