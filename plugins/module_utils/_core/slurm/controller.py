"""On Slurm's controller: plan a batch of nodes, and publish them with one write and one restart."""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Dict, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Busy, DriverError, GpuError, Invalid, problems_of, refuse
from ..base.records import host_lock
from ..base.waiting import wait_until
from ..run.plans import Status, error_result
from . import candidate, commands, copies, drains, edits, gres, include, problems, qos, restart
from .cluster import RESTART_PENDING, Cluster, Report, read_cluster
from .config import Config
from .node_plans import NodePlan, deferrals, disruptions, is_registered, lost_type_notes, node_plan
from .restart_check import RestartCheck

_NO_GPUS = {"status": Status.CONVERGED, "summary": "Slurm: no GPUs"}
_UNKNOWN = "unknown"

Plans = Dict[str, NodePlan]  # By inventory name.


@dataclass(frozen=True)
class Change:
    """The controller as it should be."""

    ours: include.Include
    files: dict[Path, edits.Edit]
    found_policies: qos.Policies
    restart_check: RestartCheck | None  # Of the restart, if one is needed.
    notes: Sequence[str] = ()


def converge(reports: Sequence[Report], state: str, check_mode: bool) -> dict[str, Any]:
    """Give every host a plan. A fault is a plan too, since each host must deal with it for itself."""
    found = {report["host"]: report.get("problem", _NO_GPUS) for report in reports}
    plans = {host: NodePlan(Status(one["status"]), one["summary"]) for host, one in found.items()}
    nodes = [report for report in reports if report["has_gpus"]]
    result: dict[str, Any] = {"changed": False, "include_text": None, "digests": [_UNKNOWN]}
    try:
        if nodes:
            result.update(_converge(reports, nodes, plans, state, check_mode))
    except GpuError as error:
        for host in (report["host"] for report in nodes):
            first = plans[host] if plans[host].problems else _refusal(error)
            plans[host] = replace(first, problems=[*plans[host].problems, *problems_of(error)])
    for report in reports:
        own = {"absent": report.get("absent", False), "selectors": report.get("selectors", {})}
        plans[report["host"]] = replace(plans[report["host"]], **own)
    return {**result, "hosts": {host: plan.as_result() for host, plan in plans.items()}}


def _converge(
    reports: Sequence[Report], nodes: Sequence[Report], plans: Plans, state: str, check_mode: bool
) -> dict[str, Any]:
    """`nodes` are the reports with GPUs. `plans` is filled in on the way, so that a later fault adds to them."""
    request, publish = nodes[0]["cluster"], state != "planned"
    writes, result = publish and not check_mode, {}
    commands.locate(request["config_dir"], request["bin_dir"])
    _await_registrations([report for report in nodes if report["started"]])
    with host_lock() if writes else nullcontext():
        cluster = read_cluster(request)
        plans.update(_check_nodes(cluster, request, reports, state))
        accepted = [one for one in nodes if plans[one["host"]].status in (Status.CONVERGED, Status.DIFFERS)]
        if not accepted and not publish:
            # So that the next run does not meet a new obstacle.
            RestartCheck(cluster, cluster.config, nodes, False).check({report["name"] for report in nodes})
        text = cluster.text
        # Where the controller never took a change, trying its other parts again could only fail again.
        if any(state != "restored" or _has_change(cluster, report) for report in accepted):
            change = _plan_change(cluster, request, accepted, publish)
            _mention_shared_changes(cluster, change, plans, [report["host"] for report in accepted])
            for host, notes in ({} if publish else lost_type_notes(cluster, accepted)).items():
                _add_notes(plans, host, notes)
            differs = bool(change.restart_check or qos.differing(cluster.policies, change.found_policies))
            result = {"changed": differs and (publish or check_mode), "diff": _diff(cluster, change)}
            if writes:
                _publish(cluster, change)
                text = change.ours.text()
    if writes:
        _keep_drained([report for report in accepted if report["is_stopped"]], plans)
    elif not publish and (check_mode or not nodes[0]["rollout"]["may_change"]):
        for host, reason in deferrals(cluster, [one for one in accepted if plans[one["host"]].disruptive]).items():
            if check_mode:
                plans[host] = replace(plans[host], status=Status.BUSY, summary=reason)
            else:
                _add_notes(plans, host, [f"would be deferred: {reason}"])
    digests = {copies.digest(text), *(report["loaded"] or _UNKNOWN for report in nodes)}
    return {**result, "digests": sorted(digests), "include_text": text if publish and cluster.managed else None}


def _await_registrations(reports: Sequence[Report]) -> None:
    def have_registered() -> bool:
        return all(drains.has_registered(commands.show_node(report["name"]), report["started"]) for report in reports)

    wait_until(have_registered, max((report["rollout"]["register_timeout"] for report in reports), default=0))


def _keep_drained(reports: Sequence[Report], plans: Plans) -> None:
    """A new node can be drained only now. For the others this notes a reason that was set meanwhile."""
    for report in reports:
        try:
            drains.drain(report["name"], report["rollout"]["reason"], None, False)
        except GpuError as error:
            plans[report["host"]] = _refusal(error)


def _check_nodes(cluster: Cluster, request: Mapping[str, Any], reports: Sequence[Report], state: str) -> Plans:
    plans, publish, shared_problems = {}, state != "planned", list(problems.of_cluster(cluster))
    uses = Counter(report["name"] for report in reports if report["has_gpus"])
    for report in reports:
        name = report["name"]
        try:
            if not report["has_gpus"]:
                if "problem" not in report and cluster.ours.defines(name) and not uses[name]:
                    raise DriverError(f"{conf.INCLUDE_NAME} lists {name}, but the host shows no GPU.")
                continue
            if started := report["started"]:
                waited = report["rollout"]["register_timeout"]
                drains.check_registration(cluster.nodes[name], report["gres"], started, waited)
            found = [
                f"slurm_gres_{key} differs between the hosts of this run. Set it once for a cluster, "
                "and give each cluster a run of its own."
                for key, value in request.items()
                if report["cluster"][key] != value
            ]
            if uses[name] > 1:
                found.append(f"{uses[name]} hosts have the node name {name}. Check slurm_gres_node_name.")
            if state != "restored":  # A node may go back to whatever it had.
                found += problems.of_numbering(cluster, report)
            can_template = request["config_tasks"] and not publish
            refuse([*found, *shared_problems, *problems.of_node(cluster, report, can_template)])
            if publish and disruptions(cluster, report) and not cluster.is_empty(name):
                raise Busy(f"A restart of slurmctld would change the GPUs of {name}, which is not drained and empty.")
            plans[report["host"]] = node_plan(cluster, report)
        except GpuError as error:
            plans[report["host"]] = _refusal(error)
    return plans


def _has_change(cluster: Cluster, report: Report) -> bool:
    """Ask our file too, since slurmctld may go on showing the GRES that the node last registered."""
    listed = conf.lookup(cluster.ours.nodes.get(report["name"], {"Gres": report["gres"]}), "Gres")
    return bool(disruptions(cluster, report)) or gres.gpu_counts(listed) != gres.gpu_counts(report["gres"])


def _plan_change(cluster: Cluster, request: Mapping[str, Any], reports: Sequence[Report], publish: bool) -> Change:
    ours = candidate.our_file(cluster, request, reports) if cluster.managed else cluster.ours
    files = candidate.files(cluster, ours, reports)
    unregistered = any(not is_registered(cluster, report) for report in reports)
    needs_restart = bool(files) or unregistered or RESTART_PENDING.read() is not None
    partition_qos = {conf.lookup(partition.keys, "QOS") for partition in ours.partitions.values()} - {None}
    found = (
        qos.existing() if cluster.policies or (partition_qos and needs_restart and cluster.config.has_database) else {}
    )
    if not needs_restart:
        return Change(ours, files, found, None)
    after = Config(cluster.folder, {path: edit.after for path, edit in files.items()})
    restart_check = RestartCheck(cluster, after, reports, has_site_edits=publish and request["config_tasks"])
    drained = [
        report for report in reports if not publish and (report["needs_restart"] or disruptions(cluster, report))
    ]
    notes = restart_check.check({report["name"] for report in drained})
    for name in partition_qos:
        if str(name).lower() not in (*found, *cluster.policies):
            raise Invalid(f"A partition names the QoS {name}, which does not exist. Add it to slurm_gres_qos.")
    return Change(ours, files, found, restart_check, notes)


def _publish(cluster: Cluster, change: Change) -> None:
    qos.create(cluster.policies, change.found_policies)
    if change.restart_check:
        restart.with_files(change.files, cluster.running, change.restart_check.confirm)
    if cluster.policies:
        qos.set_limits(cluster.policies)


def _mention_shared_changes(cluster: Cluster, change: Change, plans: Plans, hosts: Sequence[str]) -> None:
    """What belongs to no node needs one host that differs, whose batch then carries it out."""
    _add_notes(plans, hosts[0], change.notes)
    shared = [f"QoS {name}" for name in qos.differing(cluster.policies, change.found_policies)]
    differing = [host for host in hosts if plans[host].status is Status.DIFFERS]
    if change.restart_check and not any("settings" in plans[host].drift for host in differing):
        shared.append("settings of the controller")
    if shared:
        for host in hosts:  # A change of any node would carry them out.
            plans[host] = replace(plans[host], drift=sorted({*plans[host].drift, "settings"}))
        first = (differing or hosts)[0]
        summary = (f"{plans[first].summary}, " if differing else "Slurm: ") + ", ".join(shared)
        plans[first] = replace(plans[first], status=Status.DIFFERS, awaits_release=False, summary=summary)


def _add_notes(plans: Plans, host: str, notes: Sequence[str]) -> None:
    plans[host] = replace(plans[host], notes=[*plans[host].notes, *notes])


def _diff(cluster: Cluster, change: Change) -> list[dict[str, str]]:
    found = {name: policy for name, policy in change.found_policies.items() if name in cluster.policies}
    limits = edits.Edit(qos.described(found), qos.described(cluster.policies))
    return edits.as_diff({**change.files, Path("QoS"): limits})


def _refusal(error: GpuError) -> NodePlan:
    return NodePlan(Status(error_result(error)["status"]), str(error), problems=problems_of(error))
