"""Running containers and their GPU device nodes, read from /proc.

The nodes are what a container really has. Its request is not: "0:1" names another slice after a repartition.
Engines are asked only for names, so rootless containers count, and so do those that outlive a stopped dockerd.
"""

from __future__ import annotations

import fnmatch
import os
import re
from dataclasses import dataclass, replace
from typing import Any, Sequence

from ..errors import DriverError
from ..host import host_path, read_text, run
from ..processes import process_name

DOCKER = ("docker", "--host", "unix:///run/docker.sock")
PID_FILE = "/run/docker.pid"

_CONTAINER_CGROUP = re.compile(
    r"^[^:]*:[^:]*:(.*/(?:docker-|libpod-|libpod-payload-|nerdctl-)?([0-9a-f]{64})(?:\.scope)?)(?:/|$)", re.MULTILINE
)
_NODE_PATTERNS = ("nvidia[0-9]*", "nvidia-caps/nvidia-cap*", "dri/renderD*")
_NAMING_SECONDS = 15


@dataclass(frozen=True)
class Container:
    id: str
    cgroup: str
    nodes: frozenset[str]
    loses_gpus_on_reload: bool
    program: str
    name: str = ""
    image: str = ""

    @property
    def label(self) -> str:
        return f"container {self.name} ({self.id[:12]})" if self.name else f"container {self.id[:12]}"

    @property
    def is_exporter(self) -> bool:
        """NVIDIA's and AMD's exporters are given every GPU, and run no job."""
        words = f"{self.name} {self.image} {self.program}"
        return re.search(r"dcgm[-_]exporter|device-metrics-exporter", words) is not None

    def belongs_to(self, units: Sequence[str]) -> bool:
        """Whether it is named after one of the units, or runs inside one as a Podman quadlet does."""
        return any(unit in (self.name, f"{self.name}.service") or f"/{unit}/" in self.cgroup for unit in units)


def docker_pid() -> int | None:
    """Find a running dockerd without touching its socket, which would start it."""
    pid = read_text(host_path(PID_FILE)) or ""
    return int(pid) if pid.isdigit() and process_name(int(pid)) == "dockerd" else None


def containers_with_gpus() -> list[Container]:
    """Without root, this misses the nodes that are no mounts in other users' containers."""
    examined = (_examine(*container, pids) for container, pids in _container_processes().items())
    found = [container for container in examined if container and container.nodes]
    names = _names(found)
    return [replace(container, **names.get(container.id, {})) for container in found]


def _container_processes() -> dict[tuple[str, str], list[int]]:
    """Map each container's id and cgroup to its processes."""
    proc = host_path("/proc")
    processes: dict[tuple[str, str], list[int]] = {}
    for pid in sorted(int(entry) for entry in os.listdir(proc) if entry.isdigit()):
        match = _CONTAINER_CGROUP.search(read_text(proc / f"{pid}/cgroup") or "")
        # Kubernetes gives every GPU to pods that no drain removes, such as its device plugin.
        if match and "kubepods" not in match[1]:
            processes.setdefault((match[2], match[1]), []).append(pid)
    return processes


def _examine(container_id: str, cgroup: str, pids: list[int]) -> Container | None:
    for pid in pids:
        listed, shares_dev = _look_into_dev(pid)
        # Read last: it proves that the process lived while its nodes were listed.
        mounts = [line.split()[4] for line in (read_text(host_path(f"/proc/{pid}/mountinfo")) or "").splitlines()]
        if not mounts:
            continue
        privileged = "/proc/sys" not in mounts
        has_driver = any("/libnvidia-ml.so" in mount for mount in mounts)
        if (privileged or shares_dev) and not has_driver:
            return None  # It sees every node of the host, but nobody gave it a GPU.
        mounted = {node for name in _NODE_PATTERNS for node in fnmatch.filter(mounts, f"/dev/{name}")}
        # The legacy hook mounts the nodes behind the runtime's back, so systemd's device rules for the scope lack them.
        hooked = any(node.startswith("/dev/nvidia") for node in mounted)
        at_risk = hooked and not privileged and cgroup.endswith(".scope") and not _is_rootless(cgroup)
        return Container(container_id, cgroup, frozenset(listed | mounted), at_risk, process_name(pid) or "")
    return None


def _look_into_dev(pid: int) -> tuple[set[str], bool]:
    """List the GPU nodes that a process sees, and tell whether its /dev is the host's own.

    A rootless container on FUSE refuses even root. Its nodes are all mounts, and are found among those.
    """
    dev = host_path(f"/proc/{pid}/root/dev")
    try:
        nodes = {f"/dev/{node.relative_to(dev)}" for name in _NODE_PATTERNS for node in dev.glob(name)}
        return nodes, dev.samefile(host_path("/dev"))
    except OSError:
        return set(), False


def _is_rootless(cgroup: str) -> bool:
    return "/user@" in cgroup


def _names(containers: list[Container]) -> dict[str, dict[str, Any]]:
    """A container whose engine does not answer keeps its claim, under its id."""
    ours = [container for container in containers if not _is_rootless(container.cgroup)]
    podman = [container.id for container in ours if "libpod" in container.cgroup]
    docker = [container.id for container in ours if container.id not in podman] if docker_pid() else []
    names = {}
    for engine, ids in ((DOCKER, docker), (("podman",), podman)):
        command = [*engine, "container", "inspect", "--format", "{{.Id}} {{.Name}} {{.Config.Image}}", *ids]
        try:
            answer = run(command, _NAMING_SECONDS).stdout if ids else ""
        except DriverError:
            continue
        for container_id, name, image in re.findall(r"^(\w{64}) /?(\S+) (\S*)$", answer, re.MULTILINE):
            names[container_id] = {"name": name, "image": image}
    return names
