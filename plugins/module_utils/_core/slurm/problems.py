"""Everything in the controller's files that contradicts a request, so that one run can name it all."""

from __future__ import annotations

from typing import Iterator

from ..base import slurm_conf as conf
from ..base.hostlists import expand
from . import gres, gres_changes, takeover
from .cluster import Cluster, Report
from .node_plans import is_registered
from .takeover import ADVICE

_MOVE = f"Either {ADVICE}, or move that line to {conf.INCLUDE_NAME}."
_KEEP_ONE = f"Either {ADVICE}, or delete the site's line."


def of_cluster(cluster: Cluster) -> Iterator[str]:
    config = cluster.config
    if cluster.managed:
        yield from takeover.include_problems(config, cluster.may_take_over)
    if cluster.managed and not cluster.may_take_over:
        owned = ("grestypes", "accountingstoragetres") if config.has_database else ("grestypes",)
        for line in config.site:
            if line.kind in owned:
                yield f"A setting of the role is already defined in {line}. {_MOVE}"
        for name in sorted(filter(cluster.ours.defines, config.site_nodes)):
            yield f"Node {name} is defined in both {conf.INCLUDE_NAME} and {config.site_nodes[name].line}. {_KEEP_ONE}"
    enforced = config.setting("AccountingStorageEnforce").lower().split(",")
    if cluster.policies and not (config.has_database and {"limits", "safe", "all", "2"}.intersection(enforced)):
        yield (
            "The limits in slurm_gres_qos would have no effect. They need AccountingStorageType="
            "accounting_storage/slurmdbd and AccountingStorageEnforce=limits in slurm.conf."
        )


def of_node(cluster: Cluster, report: Report, can_template: bool) -> Iterator[str]:
    """`can_template`: the site will yet write the node's line."""
    name, config = report["name"], cluster.config
    yield from report["problems"]
    if report["central"]:
        yield from gres_changes.problems(cluster.gres_file, report["listing"], cluster.may_take_over)
    if report["configless"]:
        yield from _of_configless(cluster, name)
    found, gres_stays = config.node_key(name, "Gres"), is_registered(cluster, report) or not report["gres_is_final"]
    if cluster.managed:
        yield from _of_definitions(cluster, report)
        if not gres_stays:
            yield from gres_changes.sharing_problems(name, found, conf.lookup(cluster.line_of(report).keys, "Gres"))
    elif report["partitions"]:
        yield "slurm_gres_partitions needs the role's own file. Set slurm_gres_manage_include: true."
    elif gres.gpu_counts(found) != gres.gpu_counts(report["gres"]) and not (can_template or gres_stays):
        yield (
            f"slurm.conf gives {name} Gres={found or ''}, and it needs Gres={report['gres']}. Write that with the "
            "slurm_gres filter, in the task file that slurm_gres_config_tasks names."
        )


def of_numbering(cluster: Cluster, report: Report) -> Iterator[str]:
    is_confined = cluster.config.confines_devices if report["configless"] else report["confined"]
    if report["needs_confinement"] and not is_confined:
        yield (
            f"{report['name']} would have {report['needs_confinement']}, so the number that Slurm gives a job for its "
            "GPU could mean another device. Set TaskPlugin=task/cgroup and, in cgroup.conf, ConstrainDevices=yes; or, "
            "for slices alone, use Slurm's NVML plugin; or accept the risk with slurm_gres_allow_unconfined: true."
        )


def _of_configless(cluster: Cluster, name: str) -> Iterator[str]:
    if not cluster.config.has("SlurmctldParameters", "enable_configless"):
        yield (
            f"{name} has no slurm.conf of its own, and the controller has no SlurmctldParameters=enable_configless. "
            "Give it one of them, or check slurm_gres_config_dir."
        )
    line = cluster.config.include
    if line and "/" in line.text:
        yield f"Configless Slurm does not send the file of {line}. Write `Include {conf.INCLUDE_NAME}`."


def _of_definitions(cluster: Cluster, report: Report) -> Iterator[str]:
    name, config = report["name"], cluster.config
    partitions = {key: config.site_partitions[key] for key in report["partitions"] if key in config.site_partitions}
    if not cluster.may_take_over:
        if name in config.site_nodes:
            yield f"Node {name} is already defined in {config.site_nodes[name].line}. {_MOVE}"
        for found in partitions.values():
            yield f"A partition of slurm_gres_partitions is already defined in {found.line}. {_MOVE}"
        for node in filter(cluster.ours.defines, expand(report["site_nodes"])):
            yield f"The slurm.conf of {name} still defines {node}, which {conf.INCLUDE_NAME} has. {_KEEP_ONE}"
        return
    for partition, (keys, line) in partitions.items():
        lost = conf.overlay(keys, dict.fromkeys(("Nodes", *report["partitions"][partition])))
        if lost:
            yield f"{line} would lose {conf.render(lost)}. Put those keys in its entry of slurm_gres_partitions."
    if name in config.site_nodes:
        gained = conf.overlay(config.inherited, dict.fromkeys(config.site_nodes[name].keys))
        if gained:
            yield (
                f"In {conf.INCLUDE_NAME}, {name} would inherit {conf.render(gained)}. "
                f"Move {config.include} above the first NodeName=DEFAULT."
            )
