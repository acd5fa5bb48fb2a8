"""How a GPU node differs from what the controller has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Busy
from ..run.plans import SchedulerPlan, drift_status
from . import commands, copies, drains, gres, placeholder, reservations
from .cluster import Cluster, Report
from .node_lines import harms_jobs

_MOST_JOBS_NAMED = 10
_COPY = f"copy of {conf.INCLUDE_NAME}"
_DRAIN, _REASON = "drain of an earlier run", "reason of an earlier drain"
_RESERVATION = "reservation of an earlier run"
_DRIFT_KINDS = {"boot unit": "boot", _COPY: "copy", _REASON: "reason"}


@dataclass(frozen=True)
class NodePlan(SchedulerPlan):
    """It also has what the role's later steps need, since those may run when the node cannot be described."""

    known: bool = False  # slurmctld has the node.
    confirms: bool = False  # It is given back only once it has registered. A reservation alone needs no slurmd.
    node: str = ""
    controller: str = ""
    config_dir: str = ""
    bin_dir: str = ""
    previous_settings: Mapping[str, Any] | None = None
    problems: Sequence[str] = ()


def is_registered(cluster: Cluster, report: Report) -> bool:
    node = cluster.nodes.get(report["name"])
    return node is not None and gres.gpu_counts(node.gres) == gres.gpu_counts(report["gres"])


def disruptions(cluster: Cluster, report: Report) -> list[str]:
    """The differences on the controller that no job on the node may live through."""
    name, listing, found = report["name"], report["listing"], []
    if name not in cluster.nodes:
        found.append(f"new node with Gres={report['gres']}")
    elif not is_registered(cluster, report):
        found.append(f"Gres={cluster.nodes[name].gres} becomes {report['gres'] or 'none'}")
    elif cluster.managed and harms_jobs(cluster.config, name, cluster.line_of(report)):
        found.append("node line")
    if cluster.managed and set(cluster.ours.partitions_of(name)) - set(report["partitions"]):
        found.append("leaves a partition")
    if report["central"] and listing["lines"] is not None and cluster.gres_file.wanted(listing).changes_devices:
        found.append("gres.conf")
    return found


def node_plan(cluster: Cluster, report: Report) -> NodePlan:
    name = report["name"]
    node = cluster.nodes.get(name)
    held = name in cluster.holds
    reservation = reservations.ours(cluster.reservations).get(name)
    is_reserved = reservation is not None and reservation.label == report["rollout"]["label"]
    is_stale = node is not None and drains.has_stale_reason(node) and not node.has("NOT_RESPONDING")
    drain_note = drains.unrecorded_drain_note(node, cluster.holds) if node else None
    disruptive = disruptions(cluster, report)
    if report["needs_restart"] and not disruptive:
        disruptive.append("devices of slurmd")
    if node is not None and not disruptive:
        unfinished = held and node.has("INVALID_REG", "NOT_RESPONDING", "UNKNOWN", "DOWN")
        if unfinished or (node.has("INVALID_REG") and node.reason.startswith("gres/gpu")):
            disruptive.append("registration")
    is_taken_over = _has_site_lines(cluster, report)
    harmless = {"take-over of the site's lines": is_taken_over, _DRAIN: held, _REASON: is_stale}
    harmless[_RESERVATION] = is_reserved and not disruptive
    if not disruptive and not is_taken_over:
        harmless.update(_small_differences(cluster, report))
    differences = [*disruptive, *(what for what, differs in harmless.items() if differs)]
    notes = [drain_note, f"is reserved {reservation}" if reservation and not is_reserved else None]
    return NodePlan(
        drift_status(differences),
        f"Slurm: {', '.join(differences) or report['gres'] or 'no devices'}",
        notes=[*_lost_keys(cluster, report), *placeholder.notes(report), *filter(None, notes)],
        drift=sorted({_DRIFT_KINDS.get(what, "settings") for what in differences}),
        disruptive=bool(disruptive),
        waits=True,
        held=held or is_stale or is_reserved,
        awaits_release=bool(differences) and {_DRAIN, _REASON, _RESERVATION}.issuperset(differences),
        shares=cluster.managed,
        most_drained=report["rollout"]["max_unavailable"],
        known=node is not None,
        confirms=bool(disruptive) or held or is_stale,
        node=name,
        previous_settings=report["previous_settings"],
        **{key: report["cluster"][key] for key in ("controller", "config_dir", "bin_dir")},
    )


def deferrals(cluster: Cluster, reports: Sequence[Report]) -> dict[str, str]:
    """What a run would tell the hosts that it reserves in place of a drain."""
    found, drained, texts = [*cluster.reservations], drains.drained_by_us(cluster.nodes, cluster.holds), {}
    for report in reports:
        name, label, most = report["name"], report["rollout"]["reserve_as"], report["rollout"]["max_unavailable"]
        if label and name in cluster.nodes and (jobs := commands.jobs_on(name)):
            try:
                found.append(reservations.plan(name, label, jobs, found, drained, most))
                texts[report["host"]] = f"{name} has jobs, and would be reserved {found[-1]}."
            except Busy as error:
                texts[report["host"]] = str(error)
    return texts


def lost_type_notes(cluster: Cluster, reports: Sequence[Report]) -> dict[str, list[str]]:
    """For the first host that loses a type which no node will have, a note that names the jobs waiting for it."""
    coming = {report["name"]: report["gres"] for report in reports}
    staying = {kind for name, node in cluster.nodes.items() for kind in gres.gpu_counts(coming.get(name, node.gres))}
    staying.update(*map(gres.gpu_counts, coming.values()))
    losing_hosts: dict[str, str] = {}
    for report in (report for report in reports if report["gres_is_final"] and report["name"] in cluster.nodes):
        for kind in set(gres.gpu_counts(cluster.nodes[report["name"]].gres)) - staying - {""}:
            losing_hosts.setdefault(kind, report["host"])
    waiting = commands.waiting_jobs_by_type() if losing_hosts else {}
    notes: dict[str, list[str]] = {}
    for kind in sorted(set(losing_hosts).intersection(waiting)):
        jobs, more = waiting[kind][:_MOST_JOBS_NAMED], waiting[kind][_MOST_JOBS_NAMED:]
        named = ", ".join(jobs) + (f" and {len(more)} more" if more else "")
        notes.setdefault(losing_hosts[kind], []).append(
            f"loses gpu:{kind}, which no node keeps. Jobs wait for it: {named}"
        )
    return notes


def _has_site_lines(cluster: Cluster, report: Report) -> bool:
    name = report["name"]
    is_in_slurm_conf = cluster.managed and (name in cluster.config.site_nodes or cluster.config.include is None)
    return is_in_slurm_conf or report["has_site_lines"] or bool(report["central"] and cluster.gres_file.site_gpus(name))


def _small_differences(cluster: Cluster, report: Report) -> dict[str, bool]:
    name = report["name"]
    is_unlisted = report["central"] and cluster.gres_file.wanted(report["listing"]).lines != cluster.gres_file.own(name)
    found = {"boot unit": report["boot_unit_differs"], "gres.conf": is_unlisted or report["is_unlisted"]}
    if cluster.managed:
        found["node line"] = cluster.line_of(report) != (cluster.ours.nodes.get(name), cluster.ours.site_keys.get(name))
        found["partitions"] = cluster.ours.partitions_of(name) != report["partitions"]
        other, line = cluster.placeholder_of(report)
        found["placeholder"] = line != (cluster.ours.nodes[other] if cluster.ours.defines(other) else None)
        found[_COPY] = report["loaded"] != copies.digest(cluster.text)
    return found


def _lost_keys(cluster: Cluster, report: Report) -> list[str]:
    lost = cluster.gres_file.keys_lost(report["listing"]) if report["central"] else report["keys_lost"]
    advice = "For Cores and Links, see slurm_gres_cores and slurm_gres_links"
    return [f"gets new lines in gres.conf, without the site's {', '.join(lost)}. {advice}"] if lost else []
