"""The devices that the kubelet has allocated to pods, from its files. It need not be running."""

from __future__ import annotations

import json
import re
import time
from functools import cached_property
from pathlib import Path
from typing import Any, Collection, Iterator, Mapping

from ..base import kubelet
from ..base.holder import Holder, Kind
from ..base.host import host_path, read_text
from ..base.kubelet import pod_holder, pod_uid
from ..base.processes import Process, boot_time, process_cgroup
from .claim import VENDORS, Claim, by_ids

_STARTING_SECONDS = 600  # By then a pod has its volumes or its sandbox.
_GPU_RESOURCE = re.compile(r"gpu|/mig-|^amd\.com/.px", re.IGNORECASE)


def pod_of(holder: Holder) -> str | None:
    """The pod that a holder is, or whose process it is."""
    if holder.kind is Kind.PROCESS and holder.id:
        mounts = read_text(host_path(f"/proc/{holder.id}/mountinfo")) or ""
        return pod_uid(process_cgroup(int(holder.id)), mounts.splitlines())
    return holder.id if holder.kind is Kind.POD else None


def only_pods(holders: Collection[Holder]) -> list[Holder]:
    """The pods that these holders are or belong to. Nothing, if any is no pod's."""
    uids = set(map(pod_of, holders))
    return [] if None in uids else [pod_holder(uid) for uid in sorted(filter(None, uids))]


class Kubelet:
    def __init__(self, table: Mapping[int, Process], pods_with_containers: Collection[str]) -> None:
        self._table = table
        self._pods_with_containers = pods_with_containers
        self._folders = kubelet.folders(table)

    def claims(self) -> list[Claim]:
        claims = []
        for checkpoint in (folder / kubelet.CHECKPOINT for folder in self._folders):
            try:
                # The pods of an earlier boot are gone, and the slices must be back before the kubelet starts them anew.
                if checkpoint.stat().st_mtime < (boot_time() or 0) and not self._pods_with_containers:
                    continue
                entries = json.loads(checkpoint.read_bytes())["Data"]["PodDeviceEntries"] or ()
                claims += [claim for entry in entries for claim in self._claims(entry)]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, ValueError, LookupError, TypeError, AttributeError):
                claims.append(Claim(Holder(Kind.POD, remark=f"{checkpoint} cannot be read"), all_of=VENDORS))
        return claims

    def _claims(self, entry: Mapping[str, Any]) -> Iterator[Claim]:
        """The checkpoint keeps a pod's entry long after its end."""
        uid, resource, by_numa_node = entry["PodUID"], entry["ResourceName"], entry["DeviceIDs"]
        if not self._is_live(uid):
            return
        ids = [kubelet.device_id(one) for ids in by_numa_node.values() for one in ids]
        nodes = {one: _render_nodes(one) for one in ids}
        vendors = frozenset(vendor for vendor in VENDORS if resource.startswith(f"{vendor}.com/")) or VENDORS
        could_have = vendors if _GPU_RESOURCE.search(resource) else frozenset()
        holder = pod_holder(uid)
        yield by_ids(holder, [one for one in ids if not nodes[one]], could_have)
        yield Claim(holder, nodes=frozenset().union(*nodes.values()))

    def _is_live(self, uid: str) -> bool:
        """A pod is over once it has no process, and the kubelet has taken its volumes away."""
        folders = [folder / "pods" / uid for folder in self._folders]
        if any(_may_start(folder) for folder in folders if folder.is_dir()):
            return True
        if not any((folder / "pods").is_dir() for folder in self._folders):
            return True  # The kubelet keeps its pods elsewhere.
        return uid in self._pods_with_containers or uid in self._pods_with_processes

    @cached_property
    def _pods_with_processes(self) -> set[str | None]:
        """A pod whose container waits for a restart still has its sandbox."""
        one_of_each = {process.mount_namespace or pid: pid for pid, process in self._table.items()}
        return {pod_uid(process_cgroup(pid)) for pid in one_of_each.values()}


def _may_start(pod: Path) -> bool:
    is_new = not any(pod.glob("containers/*/*")) and time.time() - pod.stat().st_mtime < _STARTING_SECONDS
    return is_new or any(pod.glob("volumes/*/*"))


def _render_nodes(device_id: str) -> frozenset[str]:
    """AMD's plugin names a GPU's further partitions after their platform devices."""
    if not re.fullmatch(r"amdgpu_xcp[_.]\d+", device_id):
        return frozenset()
    found = host_path(f"/sys/devices/platform/{device_id}/drm").glob("renderD*")
    return frozenset(f"/dev/dri/{node.name}" for node in found)
