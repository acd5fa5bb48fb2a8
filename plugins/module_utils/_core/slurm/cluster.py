"""What the controller knows: its files, its nodes and our drains, and how a GPU node differs from them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from ..errors import DriverError, Invalid
from ..host import host_path
from ..plans import drift_status
from ..records import Record
from . import commands, conf, copies, devices, drains, gres, include
from .commands import Node

# Exists from before a write until slurmctld has started with it.
RESTART_OWED = Record("slurm-restart", version=1)

Report = Mapping[str, Any]

# Slurm takes a change of these keys under a running job.
_HARMLESS_KEYS = dict.fromkeys(("Weight", "Feature", "Features"))


@dataclass(frozen=True)
class Cluster:
    folder: Path
    managed: bool
    site: list[conf.Line]
    site_nodes: dict[str, tuple[dict[str, str], conf.Line]]
    text: str
    ours: include.Include
    gres_text: str
    foreign_gres: list[conf.Line]
    confined: bool
    running: bool
    nodes: dict[str, Node]
    holds: dict[str, drains.Hold]
    policies: dict[str, dict[str, Any]]

    @property
    def has_database(self) -> bool:
        return "slurmdbd" in (conf.setting(self.site, "AccountingStorageType") or "").lower()

    def site_gres(self, node: str) -> str | None:
        return conf.lookup(self.site_nodes[node][0], "Gres") if node in self.site_nodes else None


def read_cluster(request: Mapping[str, Any]) -> Cluster:
    """`request` is the result of `settings.cluster_settings`."""
    folder, managed = host_path(request["config_dir"]), request["manage_include"]
    if not (folder / "slurm.conf").exists():
        raise Invalid(f"The controller has no {folder / 'slurm.conf'}. Check slurm_gres_controller and its config_dir.")
    site = conf.site_lines(folder / "slurm.conf")
    path = folder / conf.INCLUDE_NAME
    text = conf.read(path)
    running = commands.is_active("slurmctld")
    if managed:
        conf.include_line(folder)
        if text is None and running:
            raise Invalid(f"slurm.conf includes {path}, which is missing, so Slurm's commands hang. Create it empty.")
    ours = include.parse(text or "", path) if managed or any(map(conf.includes_ours, site)) else include.Include()
    is_new = managed and not any(map(ours.defines, ours.nodes))
    if not running and not is_new and (RESTART_OWED.read() or {}).get("was_running", True):
        raise DriverError("slurmctld is not running, so nothing tells which nodes have jobs. Start it and run again.")
    cluster = Cluster(
        folder=folder,
        managed=managed,
        site=site,
        site_nodes={name: (keys, line) for name, keys, line in conf.node_definitions(site)},
        text=text or "",
        ours=ours,
        gres_text=conf.read(folder / "gres.conf") or "",
        foreign_gres=devices.foreign_gpu_lines(folder / "gres.conf"),
        confined=conf.confines_devices(folder),
        running=running,
        nodes=commands.all_nodes() if running else {},
        holds=drains.holds(),
        policies=request["qos"],
    )
    _check_settings(cluster)
    return cluster


def check_node(cluster: Cluster, report: Report, can_template: bool) -> None:
    """Refuse a node that the site's own files contradict. `can_template`: the site will yet write its line."""
    name = report["name"]
    if report["central"]:
        devices.refuse_foreign_lines(cluster.foreign_gres, name)
    if report["configless"]:
        _check_configless(cluster, name)
    if report["needs_confinement"] and not (cluster.confined if report["configless"] else report["confined"]):
        raise Invalid(
            f"Jobs on {name} would get a position in place of a UUID, which names their device only when they see no "
            "other. Set TaskPlugin=task/cgroup and, in cgroup.conf, ConstrainDevices=yes; or, for MIG alone, use "
            "Slurm's NVML plugin; or accept the risk with slurm_gres_allow_unconfined: true."
        )
    if cluster.managed:
        _check_definitions(cluster, report)
    elif report["partitions"]:
        raise Invalid("slurm_gres_partitions needs the role's own file. Set slurm_gres_manage_include: true.")
    elif not can_template and report["gres_is_final"] and not is_registered(cluster, report):
        found = cluster.site_gres(name)
        if gres.gpu_counts(found) != gres.gpu_counts(report["gres"]):
            raise Invalid(
                f"slurm.conf gives {name} Gres={found or ''}, and it needs Gres={report['gres']}. Write that with the "
                "slurm_gres filter, in the task file that slurm_gres_config_tasks names."
            )


def is_registered(cluster: Cluster, report: Report) -> bool:
    node = cluster.nodes.get(report["name"])
    return node is not None and gres.gpu_counts(node.gres) == gres.gpu_counts(report["gres"])


def disruptions(cluster: Cluster, report: Report) -> list[str]:
    """The differences on the controller that no job on the node may live through."""
    name, found = report["name"], []
    if name not in cluster.nodes:
        found.append(f"new node with Gres={report['gres']}")
    elif not is_registered(cluster, report):
        found.append(f"Gres={cluster.nodes[name].gres} becomes {report['gres'] or 'none'}")
    elif cluster.managed:
        earlier = cluster.ours.nodes.get(name, {})
        if conf.overlay(include.node_keys(report, earlier), _HARMLESS_KEYS) != conf.overlay(earlier, _HARMLESS_KEYS):
            found.append("node line")
    if cluster.managed and set(cluster.ours.partitions_of(name)) - set(report["partitions"]):
        found.append("leaves a partition")
    if report["central_lines"] not in (None, devices.own_lines(cluster.gres_text, name)):
        found.append("gres.conf")
    return found


def verdict(cluster: Cluster, report: Report) -> dict[str, Any]:
    name = report["name"]
    node = cluster.nodes.get(name)
    held = name in cluster.holds
    disruptive = disruptions(cluster, report)
    if report["needs_restart"] and not disruptive:
        disruptive.append("devices of slurmd")
    if node is not None and not disruptive:
        unfinished = held and node.has("INVALID_REG", "NOT_RESPONDING", "UNKNOWN", "DOWN")
        if unfinished or (node.has("INVALID_REG") and node.reason.startswith("gres/gpu")):
            disruptive.append("registration")
    harmless = {"drain of an earlier run": held, "boot unit": report["boot_unit_differs"] and not disruptive}
    if cluster.managed and not disruptive:
        earlier = cluster.ours.nodes[name]
        harmless["node line"] = include.node_keys(report, earlier) != earlier
        harmless["partitions"] = cluster.ours.partitions_of(name) != report["partitions"]
        harmless[f"copy of {conf.INCLUDE_NAME}"] = report["loaded"] != copies.digest(cluster.text)
    differences = [*disruptive, *(what for what, differs in harmless.items() if differs)]
    return {
        "status": drift_status(differences),
        "summary": f"Slurm: {', '.join(differences) or report['gres'] or 'no devices'}",
        "disruptive": bool(disruptive),
        "known": node is not None,
        "held": held,
        "awaits_release": held and len(differences) == 1,
        "node": name,
        "controller": report["cluster"]["controller"],
        "shares": cluster.managed,
        "most_drained": report["pacing"]["gpu_max_unavailable"],
        "previous_settings": report["previous_settings"],
    }


def _check_settings(cluster: Cluster) -> None:
    owned = ("grestypes", "accountingstoragetres") if cluster.has_database else ("grestypes",)
    for line in cluster.site if cluster.managed else ():
        if line.kind in owned:
            raise Invalid(f"A setting of the role is already defined in {line}. Move that line to {conf.INCLUDE_NAME}.")
    enforced = (conf.setting(cluster.site, "AccountingStorageEnforce") or "").lower().split(",")
    if cluster.policies and not (cluster.has_database and {"limits", "safe", "all", "2"}.intersection(enforced)):
        raise Invalid(
            "The limits in slurm_gres_qos would have no effect. They need AccountingStorageType="
            "accounting_storage/slurmdbd and AccountingStorageEnforce=limits in slurm.conf."
        )


def _check_configless(cluster: Cluster, name: str) -> None:
    if "enable_configless" not in (conf.setting(cluster.site, "SlurmctldParameters") or "").lower():
        raise Invalid(
            f"{name} has no slurm.conf of its own, and the controller has no SlurmctldParameters=enable_configless. "
            "Give it one of them, or check slurm_gres_config_dir."
        )
    for line in cluster.site:
        if conf.includes_ours(line) and "/" in line.text:
            raise Invalid(f"Configless Slurm does not send the file of {line}. Write `Include {conf.INCLUDE_NAME}`.")


def _check_definitions(cluster: Cluster, report: Report) -> None:
    name = report["name"]
    if name in cluster.site_nodes:
        raise Invalid(
            f"Node {name} is already defined in {cluster.site_nodes[name][1]}. Move that line to {conf.INCLUDE_NAME}, "
            "and put its own keys in slurm_gres_node_options; or set slurm_gres_manage_include: false."
        )
    for line in cluster.site:
        if line.kind == "partitionname" and line.get("PartitionName") in report["partitions"]:
            raise Invalid(
                f"A partition of slurm_gres_partitions is already defined in {line}. "
                f"Move that line to {conf.INCLUDE_NAME}, or take the entry out of the variable."
            )
    # Until the role has started the node once, its line is the site's work.
    lost = {} if report["previous_settings"] else include.unclaimed(cluster.ours.nodes.get(name, {}), report["options"])
    if lost:
        raise Invalid(
            f"The line of {name} in {conf.INCLUDE_NAME} would lose {conf.render(lost)}. "
            "Put each key in slurm_gres_node_options, with its value to keep it or with null to drop it."
        )
