"""slurm.conf as Slurm reads it: each node and partition with the keys that it has in the end."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple

from ..base import slurm_conf as conf
from ..base.hostlists import expand

# These may list one value for each node of their line.
PER_NODE_KEYS = ("nodeaddr", "nodehostname", "bcastaddr", "port")

_FEATURES = {"feature", "features"}
_SPELLINGS = (_FEATURES, {"cpus", "procs"}, {"sockets", "socketsperboard"})
_NOT_INHERITED = dict.fromkeys(
    ("DisableRootJobs", "ExclusiveUser", "ExclusiveTopo", "PowerDownOnIdle", "SelectTypeParameters", "SuspendTime")
)


class Definition(NamedTuple):
    keys: dict[str, str]
    line: conf.Line


class Config:
    """`texts` stands in for the content of some files, to see what a change would give."""

    def __init__(self, folder: Path, texts: Mapping[Path, str] | None = None) -> None:
        self.folder = folder
        self.lines = conf.all_lines(folder / "slurm.conf", texts)
        self.site = [line for line in self.lines if not _is_ours(line)]
        self.include = next(filter(conf.includes_ours, self.site), None)
        self.settings = [line for line in self.lines if line.kind not in ("nodename", "partitionname")]

        nodes = list(node_definitions(self.lines))
        self.site_nodes = {name: found for name, found in nodes if not _is_ours(found.line)}
        # A take-over that was cut short leaves a node in both files.
        self.nodes = {**self.site_nodes, **{name: found for name, found in nodes if _is_ours(found.line)}}
        partitions = list(partition_definitions(self.lines))
        self.site_partitions = {name: found for name, found in partitions if not _is_ours(found.line)}
        self.partitions = dict(partitions)
        # What a node's line in our file gets from the DEFAULT lines above it.
        self.inherited = node_defaults(self.lines[: self.lines.index(self.include)]) if self.include else {}

    def setting(self, key: str) -> str:
        return conf.setting(self.settings, key) or ""

    def has(self, key: str, word: str) -> bool:
        return word.lower() in self.setting(key).lower()

    def node_key(self, node: str, key: str) -> str | None:
        return conf.lookup(self.nodes[node].keys, key) if node in self.nodes else None

    @property
    def has_database(self) -> bool:
        return self.has("AccountingStorageType", "slurmdbd")

    @property
    def confines_devices(self) -> bool:
        """Whether a job can open only the devices that it was given."""
        cgroup = conf.all_lines(self.folder / "cgroup.conf")
        return (
            self.has("TaskPlugin", "cgroup")
            and conf.is_yes(conf.setting(cgroup, "ConstrainDevices"))
            and (conf.setting(cgroup, "CgroupPlugin") or "").lower() != "disabled"
        )


def node_definitions(lines: Iterable[conf.Line]) -> Iterator[tuple[str, Definition]]:
    defaults: dict[str, str] = {}
    for line in (line for line in lines if line.kind == "nodename"):
        own = _own_keys(line)
        if is_default(line):
            defaults = conf.overlay(defaults, own)
            continue
        keys, names = with_inherited(defaults, own), expand(line.get("NodeName") or "")
        lists = per_node_lists(keys, len(names))
        for position, name in enumerate(names):
            yield name, Definition({**keys, **{key: values[position] for key, values in lists.items()}}, line)


def partition_definitions(lines: Iterable[conf.Line]) -> Iterator[tuple[str, Definition]]:
    defaults: dict[str, str] = {}
    for line in (line for line in lines if line.kind == "partitionname"):
        if is_default(line):
            defaults = conf.overlay(defaults, {**_own_keys(line), **_NOT_INHERITED})
        else:
            yield line.get("PartitionName") or "", Definition(conf.overlay(defaults, _own_keys(line)), line)


def node_defaults(lines: Iterable[conf.Line]) -> dict[str, str]:
    """What these lines leave in force for the next node."""
    defaults: dict[str, str] = {}
    for line in lines:
        if line.kind == "nodename" and is_default(line):
            defaults = conf.overlay(defaults, _own_keys(line))
    return defaults


def with_inherited(defaults: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    has_features = _FEATURES.intersection(conf.folded_keys(own))
    return conf.overlay(conf.overlay(defaults, dict.fromkeys(_FEATURES if has_features else ())), own)


def with_options(keys: Mapping[str, str], options: Mapping[str, str | None]) -> dict[str, str]:
    """An option also replaces the other spelling of its key, which Slurm might prefer to it."""
    stated = {key.lower() for key, value in options.items() if value is not None}
    rivals = [key for spellings in _SPELLINGS if spellings & stated for key in spellings - stated]
    return conf.overlay(conf.overlay(keys, dict.fromkeys(rivals)), options)


def per_node_lists(keys: Mapping[str, str], count: int) -> dict[str, list[str]]:
    lists = {
        key: expand(f"[{value.strip('[]')}]" if key.lower() == "port" else value)
        for key, value in keys.items()
        if key.lower() in PER_NODE_KEYS and count > 1
    }
    return {key: values for key, values in lists.items() if len(values) == count}


def is_default(line: conf.Line) -> bool:
    return (line.get(line.kind) or "").upper() == "DEFAULT"


def _own_keys(line: conf.Line) -> dict[str, str]:
    return conf.overlay(line.pairs, {line.kind: None})


def _is_ours(line: conf.Line) -> bool:
    return line.path.name == conf.INCLUDE_NAME
