"""Running containers and their GPU device nodes, read from /proc.

A container is a mount namespace other than the host's, whichever runtime made it. The nodes in it are what it really
has. Its request is not: "0:1" names another slice after a repartition. Engines are asked only for names.
"""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Iterator, Mapping, NamedTuple, Sequence

from .driver_root import device_root
from .engines import names_and_images
from .holder import Holder, Kind
from .host import host_path, read_text
from .kubelet import pod_holder, pod_uid
from .processes import (
    Process,
    own_mount_namespaces,
    process_cgroup,
    process_start,
    process_table,
    process_unit,
    process_user,
)

_ENGINE_ID = re.compile(r"[/-]([0-9a-f]{64})(?:\.scope)?(?:/|$)")
_NODE = re.compile(r"/dev/(nvidia\d+|nvidia-caps/nvidia-cap\d+|dri/renderD\d+)")
# The kernel cuts a program's name to 15 letters.
_MONITOR = re.compile(
    r"dcgm[-_]exporter|device-metrics-exporter|nv-hostengine|nvidia[-_]gpu[-_]expo"
    r"|(nvidia|k8s|amdgpu)-device-p|gpu-feature-dis"
)
_KUBELET_SOCKETS = re.compile(r"/kubelet/(device-plugins|pod-resources)(/|$)")


class _Mount(NamedTuple):
    device: str
    source: str  # Within its file system.
    point: str


@dataclass(frozen=True)
class Container:
    pid: int
    cgroup: str
    nodes: frozenset[str] | None  # None if this user may not see them.
    program: str
    pod: str | None = None
    serves_kubelet: bool = False
    loses_gpus_on_reload: bool = False
    name: str = ""
    image: str = ""

    @property
    def engine_id(self) -> str | None:
        match = _ENGINE_ID.search(self.cgroup)
        return match[1] if match else None

    @property
    def holder(self) -> Holder:
        """The container as a holder. Without an engine's id it goes by its cgroup, such as `ctr`'s /default/NAME."""
        name = self.name or (None if self.engine_id else self.cgroup.rpartition("/")[2] or self.program)
        found_by = self.engine_id or self.cgroup or f"pid {self.pid}"
        return Holder(Kind.CONTAINER, found_by, name, process_user(self.pid), process_start(self.pid))

    def runs_job(self, stopped_units: Sequence[str]) -> bool:
        """Whether it has a GPU, and is neither a monitor nor one of the units, by name or by running inside one."""
        pod = pod_holder(self.pod).name if self.pod and self.nodes else ""
        is_monitor = self.serves_kubelet or _MONITOR.search(
            f"{self.name} {self.image} {self.program} {self.cgroup} {pod}"
        )
        if self.nodes == frozenset() or is_monitor:
            return False
        return {self.name, f"{self.name}.service", process_unit(self.pid)}.isdisjoint(stopped_units)


def running_containers(table: Mapping[int, Process], known_names: dict[str, tuple[str, str]]) -> list[Container]:
    """`known_names` is added to, so that an engine is asked about each container once."""
    namespaces: dict[str, list[Process]] = {}
    own = own_mount_namespaces()
    for process in table.values():
        if process.mount_namespace not in own:
            namespaces.setdefault(process.mount_namespace or process_cgroup(process.pid), []).append(process)
    host = _Host(table)
    found = [container for processes in namespaces.values() for container in host.examine(processes)]
    unnamed = [one for one in found if one.nodes and not one.pod and not _is_rootless(one.cgroup)]
    known_names.update(
        names_and_images(
            {one.engine_id: one.cgroup for one in unnamed if one.engine_id and one.engine_id not in known_names}
        )
    )
    names = (known_names.get(one.engine_id or "", ("", "")) for one in found)
    plugins = {one.pod for one in found if one.pod and one.serves_kubelet}  # Their sidecars have every GPU too.
    return [
        replace(one, name=name, image=image, serves_kubelet=one.serves_kubelet or one.pod in plugins)
        for one, (name, image) in zip(found, names)
    ]


def legacy_gpu_containers() -> list[str]:
    """Name the containers that would lose their GPUs at a `systemctl daemon-reload`."""
    containers = running_containers(process_table(), {})
    return [str(one.holder) for one in containers if one.loses_gpus_on_reload and one.runs_job(())]


class _Host:
    """What the host itself has, against which a namespace is read."""

    def __init__(self, table: Mapping[int, Process]) -> None:
        self._table = table
        self._mounts = _mounts("self")
        roots = dict.fromkeys(("", device_root()))
        devices = [one for root in roots for one in _character_devices(str(host_path(root)).rstrip("/"))]
        self._node_names = {number: name for name, number in devices if number and _NODE.fullmatch(name)}
        self._gpu_nodes = {name for name, _number in devices if _NODE.fullmatch(name) and "-caps/" not in name}

    def examine(self, processes: Sequence[Process]) -> Iterator[Container]:
        for process in processes:
            listed, shares_dev = self._look_into_dev(process.pid)
            # Read last: it proves that the process lived while its nodes were listed.
            mounts = _mounts(process.pid)
            if mounts:
                yield self._container(process, listed, shares_dev, mounts)
                return

    def _container(
        self, process: Process, listed: set[str] | None, shares_dev: bool, mounts: list[_Mount]
    ) -> Container:
        cgroup = process_cgroup(process.pid)
        own = [mount for mount in mounts if mount not in self._mounts]
        pod = pod_uid(cgroup, (f"{mount.source} {mount.point}" for mount in own))
        serves_kubelet = any(_KUBELET_SOCKETS.search(mount.point) for mount in own)
        bare = Container(process.pid, cgroup, frozenset(), process.name, pod, serves_kubelet)
        # A mount's source is the node's name on the host, which a container may know by another.
        mounted = {
            next(name for name in (f"/dev{mount.source}", mount.point) if _NODE.fullmatch(name))
            for mount in own
            if _NODE.fullmatch(mount.point)
        }
        nodes = frozenset((listed or set()) | mounted)
        is_unconfined = all(mount.point != "/proc/sys" for mount in mounts)
        # An engine copies all nodes into a privileged container. LXC and its like mount those that were asked for.
        is_privileged = is_unconfined and (not mounted or bare.engine_id is not None)
        sees_all = shares_dev or (is_privileged and (bool(pod) or self._gpu_nodes <= nodes))
        has_driver = any("/libnvidia-ml.so" in mount.point for mount in own)
        if sees_all and (not has_driver or pod or self._is_in_slurm_job(process)):
            return bare  # Nobody gave it a GPU, or its scheduler says which.
        if listed is None and not mounted and os.geteuid() != 0 and any(mount.point == "/" for mount in own):
            return replace(bare, nodes=None)
        # The legacy hook mounts the nodes behind the runtime's back, so systemd's device rules for the scope lack them.
        is_hooked = any(node.startswith("/dev/nvidia") for node in mounted) and not is_unconfined
        return replace(
            bare,
            nodes=nodes,
            loses_gpus_on_reload=is_hooked and ".scope" in cgroup and not _is_rootless(cgroup),
        )

    def _look_into_dev(self, pid: int) -> tuple[set[str] | None, bool]:
        """List the GPU nodes that a process sees, and tell whether its /dev is the host's own.

        A rootless container on FUSE refuses even root. Its nodes are all mounts, and are found among those.
        """
        root = host_path(f"/proc/{pid}/root")
        try:
            shares_dev = (root / "dev").samefile(host_path("/dev"))
        except PermissionError:
            return None, False
        except OSError:
            shares_dev = False
        names = (self._node_names.get(number, name) for name, number in _character_devices(str(root)))
        return {name for name in names if _NODE.fullmatch(name)}, shares_dev

    def _is_in_slurm_job(self, process: Process | None) -> bool:
        for _generation in self._table:
            if process is None or process.name == "slurmstepd":
                break
            process = self._table.get(process.parent)
        return process is not None and process.name == "slurmstepd"


def _character_devices(root: str) -> list[tuple[str, int]]:
    """The entries that could be a GPU's, each with its device number, or 0 if it has none."""
    found = []
    for folder in ("/dev", "/dev/nvidia-caps", "/dev/dri"):
        with suppress(OSError), os.scandir(root + folder) as entries:
            for entry in entries:
                if not entry.name.startswith(("tty", "vcs", "loop")):
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        found.append((f"{folder}/{entry.name}", status.st_rdev if stat.S_ISCHR(status.st_mode) else 0))
    return found


def _mounts(pid: int | str) -> list[_Mount]:
    lines = (read_text(host_path(f"/proc/{pid}/mountinfo")) or "").split("\n")
    return [_Mount(*line.split(" ", 5)[2:5]) for line in lines if line]


def _is_rootless(cgroup: str) -> bool:
    return "/user@" in cgroup
