"""The Slurm clusters among the hosts that adopt has read: each one's controller and clients."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ...module_utils._core.base.hostlists import expand

Readings = Mapping[str, Mapping[str, Any]]  # The result of `adopt_info`, by host.


@dataclass(frozen=True)
class Cluster:
    name: str
    controller: str | None
    controller_in_slurm: str
    folder: str
    gpu_nodes: list[str]
    clients: list[str]
    unread_nodes: list[str]  # Those that keep a slurm.conf which no longer equals the controller's.

    @property
    def clients_group(self) -> str:
        return re.sub(r"[^A-Za-z0-9]+", "_", f"adopted_clients_of_{self.name}")


def clusters(readings: Readings, inventory: Sequence[str]) -> dict[str, Cluster]:
    members: dict[str, dict[str, Mapping[str, Any]]] = {}
    for host, reading in readings.items():
        if reading.get("slurm", {}).get("cluster"):
            members.setdefault(reading["slurm"]["cluster"], {})[host] = reading["slurm"]
    return {
        name: _cluster(name, hosts, inventory)
        for name, hosts in members.items()
        if any(told.get("is_gpu_node") for told in hosts.values())
    }


def _cluster(name: str, hosts: Readings, inventory: Sequence[str]) -> Cluster:
    gpu_nodes = [host for host, told in hosts.items() if told.get("is_gpu_node")]
    first = hosts[gpu_nodes[0]]
    running = [host for host, told in hosts.items() if told["runs_slurmctld"]]
    named = [host for host in inventory if _short(host) == _short(first["controller"])]
    # Of a pair, the first in slurm.conf is the one in control.
    controller = next(iter([*(host for host in named if host in running), *running[:1], *named]), None)
    clients = [
        host
        for host, told in hosts.items()
        if not told.get("is_gpu_node") and (told["runs_slurmd"] or (told.get("has_files") and host != controller))
    ]
    read = {told.get("node") for told in hosts.values()}
    unread = [node for node in expand(first["nodes"]) if node not in read] if first["has_files"] else []
    return Cluster(name, controller, first["controller"], first["folder"], gpu_nodes, clients, unread)


def _short(name: str) -> str:
    return name.lower() if re.fullmatch(r"[0-9.]+", name) else name.lower().partition(".")[0]
