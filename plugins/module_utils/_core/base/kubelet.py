"""The kubelet's files and options, in whichever distribution of Kubernetes it runs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, Mapping

from .driver_root import USUAL_ROOT
from .holder import Holder, Kind
from .host import host_path
from .processes import Process, process_words

CHECKPOINT = "device-plugins/kubelet_internal_checkpoint"

# The usual folder, which k3s and RKE2 have too, then those of MicroK8s and k0s.
_FOLDERS = ("/var/lib/kubelet", "/var/snap/microk8s/common/var/lib/kubelet", "/var/lib/k0s/kubelet")
_PROGRAMS = ("kubelet", "kubelite", "k3s", "k3s-server", "k3s-agent")
_UID = r"[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}"


def folders(table: Mapping[int, Process]) -> list[Path]:
    return list(dict.fromkeys(map(host_path, (*_FOLDERS, *option(table, "root-dir")))))


def option(table: Mapping[int, Process], name: str) -> list[str]:
    commands = "\n".join(" ".join(process_words(pid, "cmdline")) for pid in _pids(table))
    return re.findall(rf"--{name}[= ](\S+)", commands)


def is_running(table: Mapping[int, Process]) -> bool:
    """A k3s server may run without a kubelet, and then has none of its folders."""
    return bool(_pids(table)) and any((folder / CHECKPOINT).parent.is_dir() for folder in folders(table))


def device_id(share: str) -> str:
    """A shared device's id has the number of the share after it."""
    return share.partition("::")[0]


def pod_uid(cgroup: str, mounts: Iterable[str] = ()) -> str | None:
    """The kubelet names a pod's cgroup after it, and gives its containers files from the pod's folder.

    Each of `mounts` has a source and its mount point. Those of the driver's pod are the whole host's to see.
    """
    mount_sources = " ".join(mount for mount in mounts if f"{USUAL_ROOT}/" not in mount)
    match = re.search(rf"[/-]pod({_UID})", cgroup) or re.search(
        rf"/pods/({_UID})/(etc-hosts|containers/)", mount_sources
    )
    return match[1].replace("_", "-") if match else None


def pod_holder(uid: str) -> Holder:
    logs = next(host_path("/var/log/pods").glob(f"*_*_{uid}"), None)
    return Holder(Kind.POD, uid, name="/".join(logs.name.split("_")[:2]) if logs else None)


def _pids(table: Mapping[int, Process]) -> list[int]:
    return [pid for pid, process in table.items() if process.name in _PROGRAMS]
