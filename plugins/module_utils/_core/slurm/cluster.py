"""What the controller knows: its files, its nodes and partitions, its reservations, and our drains."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from ..base import slurm_conf as conf
from ..base.errors import DriverError, Invalid
from ..base.host import host_path
from ..base.records import Record
from . import commands, drains, include, placeholder, reservations
from .commands import Node
from .config import Config
from .gres_file import GresFile
from .node_lines import Keys, NodeLine, wanted_line
from .reservations import Reservation

# Exists from before a write until slurmctld has started with it.
RESTART_PENDING = Record("slurm-restart", version=1)

Report = Mapping[str, Any]


@dataclass(frozen=True)
class Cluster:
    folder: Path
    managed: bool
    may_take_over: bool
    config: Config
    text: str
    ours: include.Include
    gres_file: GresFile
    running: bool
    nodes: dict[str, Node]
    holds: dict[str, drains.Hold]
    reservations: list[Reservation]
    policies: dict[str, dict[str, Any]]

    def line_of(self, report: Report) -> NodeLine:
        return wanted_line(self.config, self.ours, report, report["name"] in self.nodes)

    def placeholder_of(self, report: Report) -> tuple[str, Keys | None]:
        """Its name, and the line that it should have in our file. One that the site defines is the site's."""
        name = placeholder.PREFIX + report["name"]
        line = placeholder.wanted(report, self.line_of(report).keys, self.ours.nodes.get(name))
        return name, None if name in self.config.site_nodes else line

    def is_empty(self, name: str) -> bool:
        node = self.nodes.get(name)
        return node is None or (node.out_of_service and not commands.jobs_on(name))


def read_cluster(request: Mapping[str, Any]) -> Cluster:
    """`request` is the result of `settings.cluster_settings`."""
    folder, managed = host_path(request["config_dir"]), request["manage_include"]
    if not (folder / "slurm.conf").exists():
        raise Invalid(f"The controller has no {folder / 'slurm.conf'}. Check slurm_gres_controller and its config_dir.")
    config = Config(folder)
    path = folder / conf.INCLUDE_NAME
    text = conf.read(path)
    running = commands.is_active("slurmctld")
    if managed and config.include and text is None and running:
        raise Invalid(f"slurm.conf includes {path}, which is missing, so Slurm's commands hang. Create it empty.")
    ours = include.parse(text or "", path) if managed or config.include else include.Include()
    # A cluster that is to be taken over has jobs already.
    is_new = managed and not request["take_over"] and not any(map(ours.defines, ours.nodes))
    if not running and not is_new and (RESTART_PENDING.read() or {}).get("was_running", True):
        raise DriverError("slurmctld is not running, so nothing tells which nodes have jobs. Start it and run again.")
    return Cluster(
        folder=folder,
        managed=managed,
        may_take_over=request["take_over"],
        config=config,
        text=text or "",
        ours=ours,
        gres_file=GresFile(folder),
        running=running,
        nodes=commands.all_nodes() if running else {},
        holds=drains.holds(),
        reservations=reservations.read() if running else [],
        policies=request["qos"],
    )
