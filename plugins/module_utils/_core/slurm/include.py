"""slicewise.conf, the file that the site's slurm.conf includes. It is its own record of the other nodes."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Collection, Iterable, Mapping

from ..errors import Invalid
from . import conf, gres

VERSION = 1
PLACEHOLDER = {"State": "FUTURE"}
HARDWARE_KEYS = ("CPUs", "Boards", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore", "RealMemory")

_HEADER = f"""\
# Written by the slicewise.gpu Ansible collection, format {VERSION}.
# A node's line stays until the role next runs on that node. To retire a node, drain it and delete it here.
"""
_KINDS = ("grestypes", "accountingstoragetres", "nodename", "partitionname")
_DERIVED_KEYS = (*map(str.lower, HARDWARE_KEYS), "sockets", "procs", "nodehostname", "state")
_FEATURE_KEYS = {"feature", "features"}
# The memory that a kernel leaves free moves a little between boots. A node that reports too little is drained.
_MEMORY_MARGIN = 0.99
_MEMORY_TOLERANCE = 0.97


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

    def defines(self, node: str) -> bool:
        return self.nodes.get(node, PLACEHOLDER) != PLACEHOLDER

    def partitions_of(self, node: str) -> dict[str, Mapping[str, str]]:
        return {name: partition.keys for name, partition in self.partitions.items() if node in partition.nodes}

    def gpu_types(self) -> set[str]:
        return {name for keys in self.nodes.values() for name in gres.gpu_counts(conf.lookup(keys, "Gres")) if name}

    def text(self) -> str:
        lines = [{"GresTypes": ",".join(self.gres_types)}]
        if self.tres:
            lines.append({"AccountingStorageTRES": ",".join(self.tres)})
        lines += [{"NodeName": name, **self.nodes[name]} for name in _in_order(self.nodes)]
        for name in _in_order(self.partitions):
            partition = self.partitions[name]
            lines.append({"PartitionName": name, "Nodes": ",".join(_in_order(partition.nodes)), **partition.keys})
        return _HEADER + "".join(f"{conf.render(line)}\n" for line in lines)


def parse(text: str, path: Path) -> Include:
    """Read our own file, or the lines that a site has moved into it."""
    version = re.match(r"#.* slicewise\.gpu .* format ([0-9]+)", text)
    if version and int(version[1]) != VERSION:
        raise Invalid(f"{path} has format {version[1]}, and this release reads {VERSION}. Upgrade the collection.")
    lines = list(conf.parse(text, path))
    partitions = {}
    for line in lines:
        name, nodes = line.get("PartitionName") or "", conf.expand(line.get("Nodes") or "")
        if line.kind not in _KINDS or name.upper() == "DEFAULT":
            raise Invalid(f"{line} would be lost when the role writes that file. Move it to slurm.conf.")
        if "ALL" in map(str.upper, nodes):
            raise Invalid(f"The role cannot add nodes to {line}. Name its nodes, or move it to slurm.conf.")
        if name:
            keys = conf.overlay(line.pairs, {"PartitionName": None, "Nodes": None})
            partitions[name] = Partition(frozenset(nodes), keys)
    return Include(
        gres_types=tuple(conf.expand(conf.setting(lines, "GresTypes") or "")),
        tres=tuple(conf.expand(conf.setting(lines, "AccountingStorageTRES") or "")),
        nodes={name: keys for name, keys, _line in conf.node_definitions(lines)},
        partitions=partitions,
    )


def node_keys(report: Mapping[str, Any], earlier: Mapping[str, str]) -> dict[str, str]:
    """The keys of a node's line: its hardware, the site's own keys and its GRES."""
    found = int(report["hardware"]["RealMemory"])
    memory = conf.lookup(earlier, "RealMemory") or ""
    if not (memory.isdecimal() and found * _MEMORY_TOLERANCE <= int(memory) <= found):
        memory = str(int(found * _MEMORY_MARGIN))
    keys = conf.overlay({**report["hardware"], "RealMemory": memory}, report["options"])
    return conf.overlay(keys, {"Gres": ",".join(filter(None, (report["gres"], conf.lookup(keys, "Gres")))) or None})


def unclaimed(keys: Mapping[str, str], options: Iterable[str]) -> dict[str, str]:
    """The site's own keys in a node's line that `options` says nothing about."""
    claimed = {*_DERIVED_KEYS, *(key.lower() for key in options)}
    if claimed & _FEATURE_KEYS:
        claimed |= _FEATURE_KEYS
    resources = [item for item in (conf.lookup(keys, "Gres") or "").split(",") if not gres.gpu_counts(item)]
    own = conf.overlay(keys, {"Gres": ",".join(resources) or None})
    return {key: value for key, value in own.items() if key.lower() not in claimed}


def with_nodes(include: Include, reports: Iterable[Mapping[str, Any]]) -> Include:
    """Put in the reporting nodes' entries. Those of all other nodes stay."""
    nodes = dict(include.nodes)
    members = {name: set(partition.nodes) for name, partition in include.partitions.items()}
    stated: dict[str, tuple[str, Mapping[str, str]]] = {}
    for report in reports:
        node = report["name"]
        nodes[node] = node_keys(report, nodes.get(node, {}))
        for names in members.values():
            names.discard(node)
        for name, keys in report["partitions"].items():
            members.setdefault(name, set()).add(node)
            first, first_keys = stated.setdefault(name, (node, keys))
            if first_keys != keys:
                raise Invalid(f"{first} and {node} give partition {name} different settings. Define it once for both.")
    partitions = {
        name: Partition(frozenset(names), stated[name][1] if name in stated else include.partitions[name].keys)
        for name, names in members.items()
    }
    return replace(include, nodes=nodes, partitions=partitions)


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


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))
