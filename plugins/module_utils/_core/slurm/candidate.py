"""The controller's files as they should be for a batch of nodes."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Invalid
from ..base.hostlists import expand
from . import commands, gres_changes, include, placeholder, takeover
from .cluster import Cluster, Report
from .edits import Edit


def our_file(cluster: Cluster, request: Mapping[str, Any], reports: Sequence[Report]) -> include.Include:
    """Put in the reporting nodes' entries. Those of all other nodes stay."""
    config, ours = cluster.config, cluster.ours
    lines = {report["name"]: cluster.line_of(report) for report in reports}
    stated = {name for report in reports for name in report["partitions"]}
    taken = {name: include.partition_from(*found) for name, found in config.site_partitions.items() if name in stated}
    placeholders = dict(map(cluster.placeholder_of, reports))
    nodes = {**ours.nodes, **placeholders, **{name: line.keys for name, line in lines.items()}}
    # A placeholder is in the partitions of its node.
    members = [
        {"name": name, "partitions": report["partitions"] if placeholders[name] else {}}
        for name, report in ((placeholder.PREFIX + report["name"], report) for report in reports)
        if name not in config.site_nodes
    ]
    ours = replace(
        ours,
        nodes={name: keys for name, keys in nodes.items() if keys is not None},
        site_keys={
            **ours.site_keys,
            **{name: one.site_keys for name, one in lines.items() if one.site_keys is not None},
        },
        partitions={**taken, **ours.partitions},
    )
    ours = _without_unused_partitions(cluster, include.with_partitions(ours, [*reports, *members]))
    gres_types, tres = (expand(conf.setting(config.site, key) or "") for key in ours.settings())
    limited = [name for policy in cluster.policies.values() for name in policy["limits"]]
    return include.completed(
        ours,
        [*gres_types, *request["other_gres_types"]],
        [*tres, *request["other_tres"], *limited] if config.has_database else None,
        _nodes_without_line(cluster, ours),
    )


def files(cluster: Cluster, ours: include.Include, reports: Sequence[Report]) -> dict[Path, Edit]:
    """Only those that change, in the order to write them."""
    found = {}
    if cluster.managed and ours.text() != cluster.text:
        _check_syntax(ours.text())
        found[cluster.folder / conf.INCLUDE_NAME] = Edit(cluster.text, ours.text())
    if cluster.managed and cluster.may_take_over:
        found.update(takeover.site_edits(cluster.config, ours))
    wanted = {report["name"]: cluster.gres_file.wanted(report["listing"]) for report in reports if report["central"]}
    lines_of = {name: one.lines for name, one in wanted.items() if one.lines is not None}
    return {**found, **gres_changes.changes(cluster.gres_file, lines_of, gres_changes.gpu_nodes(cluster.config))}


def _without_unused_partitions(cluster: Cluster, ours: include.Include) -> include.Include:
    """slurmctld drops the waiting jobs of a partition that is gone, so one that has any stays, without nodes."""
    empty = {name for name, partition in ours.partitions.items() if not partition.nodes}
    unused = empty - commands.partitions_in_use() if empty and cluster.running else set()
    return replace(ours, partitions={name: kept for name, kept in ours.partitions.items() if name not in unused})


def _nodes_without_line(cluster: Cluster, ours: include.Include) -> set[str]:
    site = cluster.config.site
    lists = [line.get("Nodes") or "" for line in site if line.kind in ("partitionname", "nodeset")]
    named = {name for nodes in lists if "{" not in nodes for name in expand(nodes)}
    named.update(*(partition.nodes for partition in ours.partitions.values()))
    node_sets = {line.get("NodeSet") for line in site if line.kind == "nodeset"}
    return {name for name in named - node_sets if name not in cluster.config.site_nodes and name.upper() != "ALL"}


def _check_syntax(text: str) -> None:
    """Let Slurm's own parser find a misspelt key before it can stop the controller."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "slurm.conf")
        conf.write(draft, f"{text}ClusterName=candidate\nSlurmctldHost=localhost\n")
        answer = commands.attempt("scontrol", "show", "hostnames", "candidate", SLURM_CONF=str(draft))
    if answer.returncode != 0:
        complaint = " ".join(answer.stderr.replace(str(draft), conf.INCLUDE_NAME).splitlines()[:2])
        raise Invalid(f"Slurm cannot read the lines made from slurm_gres_node_options and _partitions: {complaint}")
