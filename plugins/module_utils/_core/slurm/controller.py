"""The side of the controller: judge a batch of nodes, and publish them with one write and one restart."""

from __future__ import annotations

import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Collection, Mapping, Sequence

from ..errors import Busy, DriverError, GpuError, Invalid
from ..host import run
from ..plans import refusal
from ..records import host_lock
from . import commands, conf, devices, gres, include, qos
from .cluster import RESTART_OWED, Cluster, Report, check_node, disruptions, is_registered, read_cluster, verdict

START_SECONDS = 300

_NO_GPUS = {"status": "converged", "summary": "Slurm: no GPUs"}


@dataclass(frozen=True)
class Change:
    """The controller as it should be."""

    ours: include.Include
    files: dict[Path, tuple[str, str]]  # Only those that change, each with its text before and after.
    found_policies: qos.Policies
    restart: bool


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
            verdicts.update(_judge(cluster, request, reports, publish))
            nodes = [report for report in nodes if verdicts[report["host"]]["status"] in ("converged", "differs")]
            if state == "restored" and not any(disruptions(cluster, report) for report in nodes):
                # The controller never took the change, and trying its other parts again could only fail again.
                result["include_text"] = cluster.text if cluster.managed else None
            elif nodes:
                change = _work_out(cluster, request, nodes, publish)
                _mention_shared_changes(cluster, change, [verdicts[report["host"]] for report in nodes])
                differs = change.restart or bool(qos.differing(cluster.policies, change.found_policies))
                result.update(changed=differs and (publish or check_mode), diff=_diff(cluster, change))
                if writes:
                    _publish(cluster, change)
                result["include_text"] = change.ours.text() if cluster.managed else None
    except GpuError as error:
        verdicts.update({report["host"]: _refusal(error) for report in nodes})
    return result


def _judge(cluster: Cluster, request: Mapping[str, Any], reports: Sequence[Report], publish: bool) -> dict[str, Any]:
    verdicts = {}
    uses = Counter(report["name"] for report in reports if report["has_gpus"])
    for report in reports:
        name = report["name"]
        try:
            if not report["has_gpus"]:
                if "problem" not in report and cluster.ours.defines(name) and not uses[name]:
                    raise DriverError(f"{conf.INCLUDE_NAME} lists {name}, but the host shows no GPU.")
                continue
            for key, value in request.items():
                if report["cluster"][key] != value:
                    raise Invalid(
                        f"slurm_gres_{key} differs between the hosts of this run. Set it once for a cluster, "
                        "and give each cluster a run of its own."
                    )
            if uses[name] > 1:
                raise Invalid(f"{uses[name]} hosts have the node name {name}. Check slurm_gres_node_name.")
            check_node(cluster, report, can_template=request["config_tasks"] and not publish)
            if publish and disruptions(cluster, report):
                _require_empty(cluster, name)
            verdicts[report["host"]] = verdict(cluster, report)
        except GpuError as error:
            verdicts[report["host"]] = _refusal(error)
    return verdicts


def _work_out(cluster: Cluster, request: Mapping[str, Any], reports: Sequence[Report], publish: bool) -> Change:
    ours, gres_text = cluster.ours, cluster.gres_text
    if cluster.managed:
        limited = [tres for policy in cluster.policies.values() for tres in policy["limits"]]
        ours = _without_unused_partitions(cluster, include.with_nodes(ours, reports))
        ours = include.completed(
            ours,
            request["other_gres_types"],
            [*request["other_tres"], *limited] if cluster.has_database else None,
            _awaited_nodes(cluster, ours),
        )
    for report in reports:
        if report["central_lines"] not in (None, devices.own_lines(gres_text, report["name"])):
            gres_text = devices.with_lines(gres_text, report["name"], report["central_lines"])
    texts = {
        conf.INCLUDE_NAME: (cluster.text, ours.text() if cluster.managed else cluster.text),
        "gres.conf": (cluster.gres_text, gres_text),
    }
    files = {cluster.folder / name: pair for name, pair in texts.items() if pair[0] != pair[1]}
    unregistered = any(not is_registered(cluster, report) for report in reports)
    restart = bool(files) or unregistered or RESTART_OWED.read() is not None
    partition_qos = {conf.lookup(partition.keys, "QOS") for partition in ours.partitions.values()} - {None}
    found = qos.existing() if cluster.policies or (partition_qos and restart and cluster.has_database) else {}
    if restart:
        _protect_other_nodes(cluster, ours, () if publish else {report["name"] for report in reports})
        _protect_partitions(cluster)
        for name in partition_qos:
            if str(name).lower() not in (*found, *cluster.policies):
                raise Invalid(f"A partition names the QoS {name}, which does not exist. Add it to slurm_gres_qos.")
    if cluster.folder / conf.INCLUDE_NAME in files:
        _check_syntax(ours.text())
    return Change(ours, files, found, restart)


def _without_unused_partitions(cluster: Cluster, ours: include.Include) -> include.Include:
    """slurmctld drops the waiting jobs of a partition that is gone, so one that has any stays, without nodes."""
    empty = {name for name, partition in ours.partitions.items() if not partition.nodes}
    unused = empty - commands.partitions_in_use() if empty and cluster.running else set()
    return replace(ours, partitions={name: kept for name, kept in ours.partitions.items() if name not in unused})


def _awaited_nodes(cluster: Cluster, ours: include.Include) -> set[str]:
    lists = [line.get("Nodes") or "" for line in cluster.site if line.kind in ("partitionname", "nodeset")]
    named = {name for nodes in lists for name in conf.expand(nodes)}
    named.update(*(partition.nodes for partition in ours.partitions.values()))
    node_sets = {line.get("NodeSet") for line in cluster.site if line.kind == "nodeset"}
    return {name for name in named - node_sets if name not in cluster.site_nodes and name.upper() != "ALL"}


def _protect_other_nodes(cluster: Cluster, ours: include.Include, to_be_drained: Collection[str]) -> None:
    """A restart also loads edits that are not ours, and kills the jobs of a node that they remove or change."""
    for name, node in cluster.nodes.items():
        if node.has("DYNAMIC_NORM"):
            continue
        if name not in cluster.site_nodes and not cluster.ours.defines(name):
            if not _is_empty(cluster, name):
                raise Invalid(
                    f"slurmctld has the node {name}, but no file defines it any more, so a restart would kill its "
                    f"jobs. Put its line back, in {conf.INCLUDE_NAME} if it has GPUs. To retire it, drain it first."
                )
            continue
        wanted = gres.gpu_counts(
            conf.lookup(ours.nodes[name], "Gres") if ours.defines(name) else cluster.site_gres(name)
        )
        found = gres.gpu_counts(node.gres)
        # slurmd adds the types where slurm.conf gives none.
        same = wanted == found or (set(wanted) == {""} and wanted[""] == sum(found.values()))
        if not same and name not in to_be_drained:
            _require_empty(cluster, name)


def _protect_partitions(cluster: Cluster) -> None:
    """A restart kills every job of a partition that has no line, and the first batch may not write that line."""
    defined = {line.get("PartitionName") for line in cluster.site if line.kind == "partitionname"}
    lost = commands.partitions_in_use().difference(defined, cluster.ours.partitions) if cluster.running else ()
    if lost:
        raise Invalid(
            f"The partition {min(lost)} has jobs, but no file defines it, so a restart of slurmctld would kill them. "
            f"Put its line back, in {conf.INCLUDE_NAME} if it is one of slurm_gres_partitions."
        )


def _is_empty(cluster: Cluster, name: str) -> bool:
    node = cluster.nodes.get(name)
    return node is None or (node.out_of_service and not commands.jobs_on(name))


def _require_empty(cluster: Cluster, name: str) -> None:
    if not _is_empty(cluster, name):
        raise Busy(f"A restart of slurmctld would change the GPUs of {name}, which is not drained and empty.")


def _check_syntax(text: str) -> None:
    """Let Slurm's own parser find a misspelt key before it can stop the controller."""
    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder, "slurm.conf")
        conf.write(candidate, f"{text}ClusterName=candidate\nSlurmctldHost=localhost\n")
        answer = run(["env", f"SLURM_CONF={candidate}", "scontrol", "show", "hostnames", "candidate"])
    if answer.returncode != 0:
        complaint = " ".join(answer.stderr.replace(str(candidate), conf.INCLUDE_NAME).splitlines()[:2])
        raise Invalid(f"Slurm cannot read the lines made from slurm_gres_node_options and _partitions: {complaint}")


def _publish(cluster: Cluster, change: Change) -> None:
    qos.create(cluster.policies, change.found_policies)
    if change.restart:
        RESTART_OWED.write(RESTART_OWED.read() or {"was_running": cluster.running})
        try:
            for path, (_before, after) in change.files.items():
                conf.write(path, after)
            _restart()
        except (DriverError, OSError) as error:
            raise DriverError(f"{error} {_put_back(cluster, change)}") from None
        RESTART_OWED.remove()
    if cluster.policies:
        qos.set_limits(cluster.policies)


def _restart() -> None:
    def has_answered() -> bool:
        if not commands.is_active("slurmctld"):
            raise DriverError(f"slurmctld stopped right after it started: {commands.last_errors('slurmctld')}")
        return run(["scontrol", "show", "partitions"]).returncode == 0

    commands.control("restart", "slurmctld")
    if not commands.wait_until(has_answered, START_SECONDS):
        raise DriverError(f"slurmctld does not answer {START_SECONDS} seconds after its restart.")


def _put_back(cluster: Cluster, change: Change) -> str:
    try:
        for path, (before, _after) in change.files.items():
            if (conf.read(path) or "") != before:
                conf.write(path, before)
        if cluster.running:
            _restart()
    except (DriverError, OSError) as error:
        return f"Going back to the earlier files failed too, and the controller needs attention now: {error}"
    RESTART_OWED.remove()
    return "The controller has its earlier files again."


def _mention_shared_changes(cluster: Cluster, change: Change, verdicts: Sequence[dict[str, Any]]) -> None:
    """What belongs to no node needs one host that differs, whose batch then carries it out."""
    shared = [f"QoS {name}" for name in qos.differing(cluster.policies, change.found_policies)]
    differing = [found for found in verdicts if found["status"] == "differs"]
    if change.restart and not differing:
        shared.append("settings of the controller")
    if shared:
        bearer = (differing or verdicts)[0]
        earlier = f"{bearer['summary']}, " if differing else "Slurm: "
        bearer.update(status="differs", awaits_release=False, summary=earlier + ", ".join(shared))


def _diff(cluster: Cluster, change: Change) -> list[dict[str, str]]:
    texts = {str(path): pair for path, pair in change.files.items()}
    found = {name: policy for name, policy in change.found_policies.items() if name in cluster.policies}
    texts["QoS"] = (qos.described(found), qos.described(cluster.policies))
    return [
        {"before_header": name, "before": before, "after_header": name, "after": after}
        for name, (before, after) in texts.items()
        if before != after
    ]


def _refusal(error: GpuError) -> dict[str, Any]:
    return _unplanned({"status": refusal(error)["status"], "summary": str(error)})


def _unplanned(finding: Mapping[str, str]) -> dict[str, Any]:
    return {**finding, "disruptive": False, "known": False, "held": False}
