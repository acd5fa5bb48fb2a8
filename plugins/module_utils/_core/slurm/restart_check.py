"""A restart of slurmctld loads every edit in its files, and forgets what was set with scontrol alone.

So before one, each node and partition is worked out and compared with what slurmctld has now; and again after it.
"""

from __future__ import annotations

from typing import Collection, Iterator, Mapping, NamedTuple, Sequence

from ..base import slurm_conf as conf
from ..base.errors import Busy, DriverError, refuse
from ..base.hostlists import compress, expand, in_order
from . import commands, forecast, gres, placeholder
from .cluster import RESTART_PENDING, Cluster, Report
from .config import Config

_NODE, _PARTITION, _EXISTS = "node", "partition", "exists"
# Of a node that is drained and empty, these may change.
_RESOURCES = (
    *(_EXISTS, "Gres", "CPUTot", "Sockets", "CoresPerSocket", "ThreadsPerCore"),
    *("RealMemory", "TmpDisk", "CoreSpecCount", "MemSpecLimit"),
)
_FIRST_TO_KEEP_PARTITIONS = (23, 11)  # Earlier ones follow ReconfigFlags only at a reconfigure.
_SET_BY_PLUGINS = ("AvailableFeatures", "Sockets", "CoresPerSocket")
_SET_BY_CLOUD = ("NodeAddr", "NodeHostName")
_REMEDY = (
    "If slurmctld is right, write that in slurm.conf. If the files are, load them with `scontrol reconfigure` "
    "while that harms no job."
)


class Difference(NamedTuple):
    kind: str
    name: str
    field: str
    live: str
    coming: str

    @property
    def is_addition(self) -> bool:
        return self.field == _EXISTS and not self.live

    @property
    def loses_node(self) -> bool:
        return self.kind == _NODE and self.field == _EXISTS and not self.coming

    @property
    def changes_gpus(self) -> bool:
        return self.field == "Gres" and gres.gpu_counts(self.live) != gres.gpu_counts(self.coming)

    def in_words(self) -> str:
        if self.field == _EXISTS:
            return "would be added" if self.is_addition else "would be removed"
        return f"would have {self.field}={self.coming} in place of {self.field}={self.live}"


class RestartCheck:
    """`after` is the configuration with this run's edits, for the nodes of `reports`."""

    def __init__(self, cluster: Cluster, after: Config, reports: Sequence[Report], has_site_edits: bool) -> None:
        """`has_site_edits`: the site's own tasks have written slurm.conf as a part of this run."""
        self._cluster, self._config, self._has_site_edits = cluster, after, has_site_edits
        self._live_partitions = commands.all_partitions() if cluster.running else {}
        self._own = {
            _NODE: {prefix + report["name"] for report in reports for prefix in ("", placeholder.PREFIX)},
            _PARTITION: {*cluster.ours.partitions, *(name for report in reports for name in report["partitions"])},
        }
        self._before, self._after = (
            {_NODE: forecast.nodes(config), _PARTITION: forecast.partitions(config)}
            for config in (cluster.config, after)
        )

    def check(self, to_be_drained: Collection[str]) -> list[str]:
        """Refuse a restart that would alter or remove what is not ours. Return notes on what it would only add."""
        cluster = self._cluster
        found = [*self._unowned_edits(), *self._lost_partitions(), *self._ignored_edits()]
        differences = self._differences(cluster.nodes, self._live_partitions) if cluster.running else ()
        foreign = [one for one in differences if not self._is_accepted(one, to_be_drained)]
        refused = [one for one in foreign if not one.is_addition]
        if refused and not found and all(one.changes_gpus for one in refused):
            names = compress(one.name for one in refused)
            raise Busy(f"A restart of slurmctld would change the GPUs of {names}, which is not drained and empty.")
        lost = compress(one.name for one in refused if one.loses_node)
        if lost:
            found.append(
                f"slurmctld has the node {lost}, but no file defines it any more, or only as FUTURE, so a restart "
                f"would kill its jobs. Put its line back, in {conf.INCLUDE_NAME} if it has GPUs. To retire it, drain "
                "it first."
            )
        for text in _phrases([one for one in refused if not one.loses_node]):
            found.append(f"A restart of slurmctld would change more than this run does: {text}. {_REMEDY}")
        refuse(found)
        return [f"needs a restart of slurmctld, at which {text}" for text in _phrases(foreign)]

    def confirm(self) -> None:
        """Compare the restarted slurmctld with the forecast, and with its earlier values where there is none."""
        nodes, partitions = commands.all_nodes(), commands.all_partitions()
        # A node with shards shows its old GRES until its slurmd is back. The role confirms that registration.
        found = [
            one
            for one in self._differences(nodes, partitions)
            if not (one.field == "Gres" and nodes[one.name].out_of_service)
        ]
        others = set(partitions).intersection(self._live_partitions) - self._own[_PARTITION]
        for name in () if self._has_site_edits else sorted(others):
            now, earlier = (forecast.other_partition_fields(side[name]) for side in (partitions, self._live_partitions))
            found += _compared(_PARTITION, name, now, earlier, missing="")
        if found:
            text = "; ".join(
                f"{one.kind} {one.name} has {one.field}={one.live}, not {one.coming}" for one in found[:10]
            )
            raise DriverError(f"After its restart, slurmctld differs from what was expected: {text}.")

    def _differences(
        self, nodes: Mapping[str, commands.Node], partitions: Mapping[str, Mapping[str, str]]
    ) -> Iterator[Difference]:
        transient = {name for name, node in nodes.items() if node.has("DYNAMIC_NORM", "DYNAMIC_FUTURE", "FUTURE")}
        # scontrol may not show a cloud node that is switched off.
        cloud = {name for name in self._after[_NODE] if (self._config.node_key(name, "State") or "").upper() == "CLOUD"}
        for name in in_order({*nodes, *self._after[_NODE]} - transient - (cloud - set(nodes))):
            live = forecast.node_fields(nodes[name].fields) if name in nodes else None
            for one in _compared(_NODE, name, live, self._after[_NODE].get(name)):
                if not self._is_set_at_run_time(one, name in cloud):
                    yield one
        for name, state in forecast.forced_states(self._config).items():
            if name in nodes and not nodes[name].has(state, "DOWN"):
                yield Difference(_NODE, name, "State", "+".join(nodes[name].state), state)
        if self._keeps("KeepPartInfo"):
            return
        keeps_state = self._keeps("KeepPartState")
        comparable = set(nodes).intersection(self._after[_NODE]) - transient - self._own[_NODE]
        for name in sorted({*partitions, *self._after[_PARTITION]}):
            live = forecast.partition_fields(partitions[name]) if name in partitions else None
            coming = self._after[_PARTITION].get(name)
            for one in _compared(_PARTITION, name, _among(comparable, live), _among(comparable, coming)):
                if not (one.field == "State" and keeps_state):
                    yield one

    def _keeps(self, flag: str) -> bool:
        return self._config.has("ReconfigFlags", flag) and commands.release() >= _FIRST_TO_KEEP_PARTITIONS

    def _ignored_edits(self) -> Iterator[str]:
        before, after = self._before[_PARTITION], self._after[_PARTITION]
        for name in sorted(self._own[_PARTITION].intersection(self._live_partitions)):
            if before.get(name) != after.get(name) and self._keeps("KeepPartInfo"):
                yield f"slurmctld would ignore the change to partition {name}. Take KeepPartInfo out of ReconfigFlags."

    def _is_set_at_run_time(self, one: Difference, is_cloud: bool) -> bool:
        if one.field == "Gres":
            return self._is_same_gres(one.live, one.coming)
        if one.field in _SET_BY_PLUGINS:
            return bool(self._config.setting("NodeFeaturesPlugins"))
        return is_cloud and one.field in _SET_BY_CLOUD

    def _is_same_gres(self, live: str, coming: str) -> bool:
        """Shards get the types of their GPUs, and Slurm ignores what GresTypes does not list."""
        listed = {"gpu", *self._cluster.config.setting("GresTypes").lower().split(",")}
        for resource in listed:
            found, wanted = (
                {kind: count for (name, kind), count in gres.counts(value).items() if name == resource}
                for value in (live, coming)
            )
            if found != wanted and wanted != {"": sum(found.values())}:
                return False
        return True

    def _is_accepted(self, one: Difference, to_be_drained: Collection[str]) -> bool:
        if one.kind == _NODE and one.field == "State":
            return False
        is_resource = one.kind == _NODE and one.field in _RESOURCES and not one.is_addition
        if is_resource and (one.name in to_be_drained or self._cluster.is_empty(one.name)):
            return True
        before, after = (side[one.kind].get(one.name) for side in (self._before, self._after))
        is_edited = (before or {}).get(one.field) != (after or {}).get(one.field) or (before is None) != (after is None)
        if one.name in self._own[one.kind] and (is_edited or one.is_addition):
            return True
        if self._has_site_edits and not is_resource:
            return True
        if one.field == "Default" and is_edited:
            return True  # One of our partitions is asked to be the default.
        # A killed run has written our file already.
        is_in_our_file = one.name in (self._cluster.ours.nodes if one.kind == _NODE else self._cluster.ours.partitions)
        return is_in_our_file and not is_resource and RESTART_PENDING.read() is not None

    def _unowned_edits(self) -> Iterator[str]:
        """Our own edit must leave every key of the others as it is, also those that scontrol does not show."""
        before, after = self._cluster.config, self._config
        sides = {_NODE: (before.nodes, after.nodes), _PARTITION: (before.partitions, after.partitions)}
        found = []
        for kind, (old, new) in sides.items():
            for name in in_order(set(self._before[kind]) - self._own[kind]):
                coming = conf.folded_keys(new[name].keys) if name in new else None
                found += _compared(kind, name, conf.folded_keys(old[name].keys), coming, missing="")
        for one in _phrases(found):
            yield f"The role's edit would change more than its own nodes: {one}. Check the DEFAULT lines above that."

    def _lost_partitions(self) -> Iterator[str]:
        """A restart kills every job of a partition that has no line, and the first batch may not write that line."""
        cluster = self._cluster
        in_use = commands.partitions_in_use() if cluster.running else set()
        for name in sorted(in_use.difference(cluster.config.partitions, cluster.ours.partitions)):
            yield (
                f"The partition {name} has jobs, but no file defines it, so a restart of slurmctld would kill them. "
                f"Put its line back, in {conf.INCLUDE_NAME} if it is one of slurm_gres_partitions."
            )


def _compared(
    kind: str, name: str, live: Mapping[str, str] | None, coming: Mapping[str, str] | None, missing: str | None = None
) -> list[Difference]:
    """A field that one side lacks counts as `missing`. With None it is passed over: releases print different ones."""
    if live is None or coming is None:
        return [Difference(kind, name, _EXISTS, "" if live is None else "yes", "" if coming is None else "yes")]
    if missing is not None:
        live, coming = ({**dict.fromkeys((*live, *coming), missing), **side} for side in (live, coming))
    return [Difference(kind, name, field, *pair) for field, pair in _unequal(live, coming).items()]


def _unequal(live: Mapping[str, str], coming: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    return {field: (live[field], value) for field, value in coming.items() if live.get(field, value) != value}


def _among(nodes: Collection[str], fields: Mapping[str, str] | None) -> Mapping[str, str] | None:
    if fields is None or "Nodes" not in fields:
        return fields
    return {**fields, "Nodes": compress(name for name in expand(fields["Nodes"]) if name in nodes)}


def _phrases(differences: Sequence[Difference]) -> list[str]:
    """One phrase for all that differ in the same way."""
    alike: dict[tuple[str, str], list[str]] = {}
    for one in differences:
        alike.setdefault((one.kind, one.in_words()), []).append(one.name)
    return [f"{kind} {compress(names)} {words}" for (kind, words), names in alike.items()]
