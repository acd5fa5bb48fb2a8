"""slicewise.conf, the file that the site's slurm.conf includes. It is its own record of the other nodes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Collection, Iterable, Mapping

from ..base import slurm_conf as conf
from ..base.errors import Invalid
from ..base.hostlists import expand, in_order
from . import gres
from .config import is_default, node_defaults, node_definitions

# Format 2 adds the site's keys and a DEFAULT line. A file that has neither is written as format 1.
VERSION = 2
PLACEHOLDER = {"State": "FUTURE"}

_HEADER = """\
# Written by the slicewise.gpu Ansible collection, format {}.
# A node's line stays until the role next runs on that node. To retire a node, drain it and delete it here.
"""
_SITE_KEYS = "# The site's keys: "
_DEFAULTS = "# For the nodes that slurm.conf defines below the Include."
_SETTINGS = ("GresTypes", "AccountingStorageTRES")


@dataclass(frozen=True)
class Partition:
    nodes: frozenset[str]
    keys: Mapping[str, str]


@dataclass(frozen=True)
class Include:
    gres_types: tuple[str, ...] = ()
    tres: tuple[str, ...] = ()
    nodes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    partitions: Mapping[str, Partition] = field(default_factory=dict)
    # The line that the site had for a node. It takes the place of `slurmd -C`.
    site_keys: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    defaults: Mapping[str, str] = field(default_factory=dict)

    def defines(self, node: str) -> bool:
        return self.nodes.get(node, PLACEHOLDER) != PLACEHOLDER

    def partitions_of(self, node: str) -> dict[str, Mapping[str, str]]:
        return {name: partition.keys for name, partition in self.partitions.items() if node in partition.nodes}

    def gpu_types(self) -> set[str]:
        return {name for keys in self.nodes.values() for name in gres.gpu_counts(conf.lookup(keys, "Gres")) if name}

    def settings(self) -> dict[str, str]:
        return dict(zip(_SETTINGS, map(",".join, (self.gres_types, self.tres))))

    def text(self) -> str:
        lines = [conf.render({key: value}) for key, value in self.settings().items() if value]
        for name in in_order(self.nodes):
            if name in self.site_keys:
                lines.append(_SITE_KEYS + conf.render({"NodeName": name, **self.site_keys[name]}))
            lines.append(conf.render({"NodeName": name, **self.nodes[name]}))
        if self.defaults:
            lines += [_DEFAULTS, conf.render({"NodeName": "DEFAULT", **self.defaults})]
        for name in in_order(self.partitions):
            nodes, keys = in_order(self.partitions[name].nodes), self.partitions[name].keys
            lines.append(conf.render({"PartitionName": name, "Nodes": ",".join(nodes), **keys}))
        return _HEADER.format(VERSION if self.site_keys or self.defaults else 1) + "".join(f"{one}\n" for one in lines)


def parse(text: str, path: Path) -> Include:
    """Read our own file, or the lines that a site has moved into it."""
    version = re.match(r"#.* slicewise\.gpu .* format ([0-9]+)", text)
    if version and int(version[1]) > VERSION:
        raise Invalid(f"{path} has format {version[1]}, and this release reads {VERSION}. Upgrade the collection.")
    lines = list(conf.parse(text, path))
    for line in lines:
        if not _belongs(line):
            raise Invalid(f"{line} would be lost when the role writes that file. Move it to slurm.conf.")
    nodes = {name: found.keys for name, found in node_definitions(lines)}
    noted = "\n".join(row[len(_SITE_KEYS) :] for row in text.split("\n") if row.startswith(_SITE_KEYS))
    site_keys = {name: found.keys for name, found in node_definitions(conf.parse(noted, path))} if version else nodes
    return Include(
        gres_types=tuple(expand(conf.setting(lines, "GresTypes") or "")),
        tres=tuple(expand(conf.setting(lines, "AccountingStorageTRES") or "")),
        nodes=nodes,
        partitions={
            line.get("PartitionName") or "": partition_from(line.pairs, line)
            for line in lines
            if line.kind == "partitionname"
        },
        site_keys={name: keys for name, keys in site_keys.items() if nodes.get(name, PLACEHOLDER) != PLACEHOLDER},
        defaults=node_defaults(lines),
    )


def partition_from(keys: Mapping[str, str], line: conf.Line) -> Partition:
    nodes = expand(conf.lookup(keys, "Nodes") or "")
    if "ALL" in map(str.upper, nodes):
        raise Invalid(f"The role cannot add nodes to {line}. Name its nodes, or keep it in slurm.conf alone.")
    return Partition(frozenset(nodes), conf.overlay(keys, {"PartitionName": None, "Nodes": None}))


def with_partitions(include: Include, reports: Collection[Mapping[str, Any]]) -> Include:
    """Put the reporting nodes in their partitions. All other nodes stay in theirs."""
    reporting = {report["name"] for report in reports}
    members = {name: set(partition.nodes) - reporting for name, partition in include.partitions.items()}
    stated: dict[str, tuple[str, Mapping[str, str]]] = {}
    for report in reports:
        node = report["name"]
        for name, keys in report["partitions"].items():
            members.setdefault(name, set()).add(node)
            first, first_keys = stated.setdefault(name, (node, keys))
            if first_keys != keys:
                raise Invalid(f"{first} and {node} give partition {name} different settings. Define it once for both.")
    partitions = {
        name: Partition(frozenset(names), stated[name][1] if name in stated else include.partitions[name].keys)
        for name, names in members.items()
    }
    return replace(include, partitions=partitions)


def completed(
    include: Include, gres_types: Iterable[str], tres: Iterable[str] | None, awaited: Collection[str]
) -> Include:
    """Add what follows from the nodes. `tres` is None without slurmdbd, where Slurm refuses to track GPUs.

    No resource is ever taken out of the two lists, since jobs, limits and history may refer to it.
    `awaited` are nodes that a partition names before they have a line, which would stop slurmctld.
    """
    gres.refuse_twins(include.gpu_types())
    tracked = [*include.tres, "gres/gpu", *(tres or ())]
    tracked += [f"gres/gpu:{name}" for name in include.gpu_types()]
    defined = {name: keys for name, keys in include.nodes.items() if keys != PLACEHOLDER}
    return replace(
        include,
        gres_types=tuple(dict.fromkeys(["gpu", *include.gres_types, *gres_types])),
        tres=() if tres is None else tuple(sorted({name.lower() for name in tracked})),
        nodes={**dict.fromkeys(awaited, PLACEHOLDER), **defined},
    )


def _belongs(line: conf.Line) -> bool:
    if line.kind == "partitionname":
        return not is_default(line)
    return line.kind in ("nodename", *map(str.lower, _SETTINGS))
