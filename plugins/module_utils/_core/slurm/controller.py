"""On Slurm's controller: plan a batch of nodes, and publish them with one write and one restart."""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Busy, DriverError, GpuError, Invalid, problems_of, refuse
from ..base.records import host_lock
from ..run.plans import error_result
from . import candidate, edits, gres, include, problems, qos, restart
from .cluster import RESTART_PENDING, Cluster, Report, read_cluster
from .config import Config
from .restart_check import RestartCheck
from .verdicts import disruptions, is_registered, lost_type_notes, verdict

_NO_GPUS = {"status": "converged", "summary": "Slurm: no GPUs"}
_ACCEPTED = ("converged", "differs")


@dataclass(frozen=True)
class Change:
    """The controller as it should be."""

    ours: include.Include
    files: dict[Path, edits.Edit]
    found_policies: qos.Policies
    restart_check: RestartCheck | None  # Of the restart, if one is needed.
    notes: Sequence[str] = ()


def converge(reports: Sequence[Report], state: str, check_mode: bool) -> dict[str, Any]:
    """Give every host a verdict. A fault is a verdict too, since each host must deal with it for itself."""
    result = _converge(reports, state, check_mode)
    for report in reports:
        result["hosts"][report["host"]].update(absent=report.get("absent", False), selectors=report.get("selectors"))
    return result


def _converge(reports: Sequence[Report], state: str, check_mode: bool) -> dict[str, Any]:
    verdicts = {report["host"]: _unplanned(report.get("problem", _NO_GPUS)) for report in reports}
    result: dict[str, Any] = {"changed": False, "hosts": verdicts, "include_text": None}
    nodes = [report for report in reports if report["has_gpus"]]
    if not nodes:
        return result
    request, publish = nodes[0]["cluster"], state != "planned"
    writes = publish and not check_mode
    try:
        with host_lock() if writes else nullcontext():
            cluster = read_cluster(request)
            shared_problems = list(problems.of_cluster(cluster))
            verdicts.update(_check_nodes(cluster, request, reports, state, shared_problems))
            accepted = [report for report in nodes if verdicts[report["host"]]["status"] in _ACCEPTED]
            if not accepted and not publish:
                # So that the next run does not meet a new obstacle.
                RestartCheck(cluster, cluster.config, nodes, False).check({report["name"] for report in nodes})
            if state == "restored" and not any(_has_change(cluster, report) for report in accepted):
                # The controller never took the change, and trying its other parts again could only fail again.
                result["include_text"] = cluster.text if cluster.managed else None
            elif accepted:
                change = _plan_change(cluster, request, accepted, publish)
                _mention_shared_changes(cluster, change, [verdicts[report["host"]] for report in accepted])
                for host, notes in ({} if publish else lost_type_notes(cluster, accepted)).items():
                    verdicts[host]["notes"] += notes
                differs = bool(change.restart_check or qos.differing(cluster.policies, change.found_policies))
                result.update(changed=differs and (publish or check_mode), diff=_diff(cluster, change))
                if writes:
                    _publish(cluster, change)
                result["include_text"] = change.ours.text() if cluster.managed else None
    except GpuError as error:
        for host in (report["host"] for report in nodes):
            earlier = verdicts[host]
            found = [*earlier.get("problems", ()), *problems_of(error)]
            verdicts[host] = {**(earlier if "problems" in earlier else _refusal(error)), "problems": found}
    return result


def _check_nodes(
    cluster: Cluster, request: Mapping[str, Any], reports: Sequence[Report], state: str, shared_problems: list[str]
) -> dict[str, Any]:
    verdicts, publish = {}, state != "planned"
    uses = Counter(report["name"] for report in reports if report["has_gpus"])
    for report in reports:
        name = report["name"]
        try:
            if not report["has_gpus"]:
                if "problem" not in report and cluster.ours.defines(name) and not uses[name]:
                    raise DriverError(f"{conf.INCLUDE_NAME} lists {name}, but the host shows no GPU.")
                continue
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
            verdicts[report["host"]] = verdict(cluster, report)
        except GpuError as error:
            verdicts[report["host"]] = _refusal(error)
    return verdicts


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


def _mention_shared_changes(cluster: Cluster, change: Change, verdicts: Sequence[dict[str, Any]]) -> None:
    """What belongs to no node needs one host that differs, whose batch then carries it out."""
    verdicts[0]["notes"] += change.notes
    shared = [f"QoS {name}" for name in qos.differing(cluster.policies, change.found_policies)]
    differing = [found for found in verdicts if found["status"] == "differs"]
    if change.restart_check and not any("settings" in found["drift"] for found in differing):
        shared.append("settings of the controller")
    if shared:
        for found in verdicts:
            found["drift"] = sorted({*found["drift"], "settings"})  # Any node's turn would carry them out.
        first = (differing or verdicts)[0]
        earlier = f"{first['summary']}, " if differing else "Slurm: "
        first.update(status="differs", awaits_release=False, summary=earlier + ", ".join(shared))


def _diff(cluster: Cluster, change: Change) -> list[dict[str, str]]:
    found = {name: policy for name, policy in change.found_policies.items() if name in cluster.policies}
    limits = edits.Edit(qos.described(found), qos.described(cluster.policies))
    return edits.as_diff({**change.files, Path("QoS"): limits})


def _refusal(error: GpuError) -> dict[str, Any]:
    return _unplanned({"status": error_result(error)["status"], "summary": str(error), "problems": problems_of(error)})


def _unplanned(finding: Mapping[str, Any]) -> dict[str, Any]:
    return {**finding, "disruptive": False, "known": False, "held": False}
