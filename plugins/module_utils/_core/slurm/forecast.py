"""What `scontrol show` would say of each node and partition once slurmctld has read a configuration.

Values have one spelling, so that a forecast and slurmctld's own word can be compared.
"""

from __future__ import annotations

import math
import re
from typing import Callable, Dict, Mapping, NamedTuple

from . import conf, gres
from .config import Config
from .hostlists import compress, expand, in_order

Fields = Dict[str, str]

_UNLIMITED = "UNLIMITED"


class Topology(NamedTuple):
    cpus: int
    sockets: int
    cores: int
    threads: int


class _Field(NamedTuple):
    default: str
    spelling: Callable[[str], str] = str.upper


def topology(keys: Mapping[str, str]) -> Topology:
    """Fill in and correct the counts of a node's line as Slurm does."""

    def count(key: str) -> int | None:
        value = _number(conf.lookup(keys, key) or "")
        return max(int(value), 1) if value.isdecimal() else None

    boards, cores, threads = (count(key) or 1 for key in ("Boards", "CoresPerSocket", "ThreadsPerCore"))
    cpus, per_board = count("CPUs") or count("Procs"), count("SocketsPerBoard")
    inferred = cpus // (cores * threads) if cpus and not cpus % (cores * threads) else boards
    sockets = boards * per_board if per_board else count("Sockets") or inferred
    choices = (sockets, sockets * cores, sockets * cores * threads)
    return Topology(cpus if cpus and cpus in choices else choices[-1], sockets, cores, threads)


def nodes(config: Config) -> dict[str, Fields]:
    """A FUTURE node is left out, as scontrol leaves it out."""
    found = {}
    for name, (stated, _line) in config.nodes.items():
        keys, shape = conf.folded_keys(stated), topology(stated)
        if keys.get("state", "").upper() != "FUTURE":
            hostname = keys.get("nodehostname", name)
            fields = dict(zip(("CPUTot", "Sockets", "CoresPerSocket", "ThreadsPerCore"), map(str, shape)))
            fields.update(NodeHostName=hostname, NodeAddr=keys.get("nodeaddr", hostname))
            fields.update(AvailableFeatures=keys.get("feature") or keys.get("features", ""))
            found[name] = node_fields({**_stated(_NODE_FIELDS, keys), **fields})
    return found


def partitions(config: Config) -> dict[str, Fields]:
    found = {}
    # Of several partitions that say Default=YES, the last one is.
    default = [name for name, one in config.partitions.items() if conf.is_yes(conf.lookup(one.keys, "Default"))][-1:]
    for name, (stated, _line) in config.partitions.items():
        keys = conf.folded_keys(stated)
        fields = _stated(_PARTITION_FIELDS, {"oversubscribe": keys.get("shared", "NO"), **keys})
        fields.update(Default=str([name] == default), Nodes=compress(_members(config, keys.get("nodes", ""))))
        if "priority" in keys:
            fields.update(PriorityJobFactor=keys["priority"], PriorityTier=keys["priority"])
        for limit in ("DefMem", "MaxMem"):
            unit = next((unit for unit in ("Node", "CPU") if f"{limit}per{unit}".lower() in keys), None)
            fields[f"{limit}Per{unit or 'Node'}"] = keys.get(f"{limit}per{unit}".lower(), _UNLIMITED)
        for kind in ("Accounts", "Qos"):
            if fields[f"Allow{kind}"].upper() != "ALL":
                fields[f"Deny{kind}"] = ""
        found[name] = partition_fields(fields)
        if _minutes(found[name]["DefaultTime"]) > _minutes(found[name]["MaxTime"]):
            found[name]["DefaultTime"] = "NONE"
        if "{" in keys.get("nodes", ""):
            del found[name]["Nodes"]  # A function of the topology, which only slurmctld can work out.
        if found[name]["OverSubscribe"] == "EXCLUSIVE":
            del found[name]["OverSubscribe"]  # Releases print it in different fields.
    return found


def node_fields(printed: Mapping[str, str]) -> Fields:
    return _spelt(_NODE_FIELDS, printed)


def partition_fields(printed: Mapping[str, str]) -> Fields:
    fields = _spelt(_PARTITION_FIELDS, printed)
    for limit in ("DefMem", "MaxMem"):
        for unit in (unit for unit in ("Node", "CPU") if f"{limit}Per{unit}" in printed):
            amount = _number(printed[f"{limit}Per{unit}"])
            fields[limit] = _UNLIMITED if amount in ("0", _UNLIMITED) else f"{amount} per {unit}"
    return fields


def unforeseen(printed: Mapping[str, str]) -> Fields:
    """A partition's settings that have no forecast."""
    derived = re.compile(r"Total.*|TRES|NodeSets|(Def|Max)MemPer.*")
    return {key: value for key, value in printed.items() if key not in _PARTITION_FIELDS and not derived.fullmatch(key)}


def _members(config: Config, listed: str) -> list[str]:
    sets = {line.get("NodeSet"): line for line in config.settings if line.kind == "nodeset"}
    members: set[str] = set()
    for name in expand(listed):
        if name in sets:
            named = expand(sets[name].get("Nodes") or "")
            members.update(config.nodes if "ALL" in map(str.upper, named) else named)
            members.update(node for node in config.nodes if sets[name].get("Feature") in _features(config, node))
        else:
            members.update(config.nodes if name.upper() == "ALL" else [name])
    return in_order(members)


def _features(config: Config, node: str) -> list[str]:
    return (config.node_key(node, "Feature") or config.node_key(node, "Features") or "").split(",")


def _stated(fields: Mapping[str, _Field], keys: Mapping[str, str]) -> Fields:
    return {name: keys.get(name.lower(), field.default) for name, field in fields.items()}


def _spelt(fields: Mapping[str, _Field], printed: Mapping[str, str]) -> Fields:
    values = {name: "" if value in ("(null)", "N/A") else value for name, value in printed.items()}
    return {name: field.spelling(values[name]) for name, field in fields.items() if name in values}


def _number(text: str) -> str:
    match = re.fullmatch(r"([0-9]+)(k?)", text.lower())
    if match is None:
        return _UNLIMITED if text.upper() in ("INFINITE", "-1") else text.upper()
    return str(int(match[1]) * (1024 if match[2] else 1))


def _time(text: str) -> str:
    """Slurm rounds up to minutes. Without days, one number is minutes and two are minutes and seconds."""
    match = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", text)
    if match is None:
        return _number(text)
    parts = [int(part) for part in match[2].split(":")]
    hours, minutes, seconds = [*parts, 0, 0][:3] if match[1] or len(parts) == 3 else [0, *parts, 0][:3]
    return f"{(int(match[1] or 0) * 24 + hours) * 60 + minutes + -(-seconds // 60)} minutes"


def _minutes(time: str) -> float:
    return int(time.split()[0]) if time.endswith(" minutes") else math.inf


def _yes_or_no(text: str) -> str:
    return "YES" if conf.is_yes(text) else "NO"


def _names(text: str) -> str:
    return "ALL" if text.upper() == "ALL" else ",".join(sorted(set(filter(None, text.split(",")))))


def _folded_names(text: str) -> str:
    return _names(text.lower())


def _hosts(text: str) -> str:
    return "ALL" if text.upper() == "ALL" else compress(in_order(set(expand(text))))


def _sharing(text: str) -> str:
    return f"{text.upper()}:4" if text.upper() in ("YES", "FORCE") else text.upper()


def _state(text: str) -> str:
    """Slurm reads only the start of the word."""
    return next((state for state in ("UP", "DOWN", "DRAIN", "INACTIVE") if text.upper().startswith(state)), text)


def _resources(text: str) -> str:
    counts = sorted(gres.counts(text).items())
    return ",".join(":".join(filter(None, (name, kind, str(count)))) for (name, kind), count in counts)


_NODE_FIELDS = {
    **dict.fromkeys(("CPUTot", "Sockets", "CoresPerSocket", "ThreadsPerCore"), _Field("1")),
    **dict.fromkeys(("RealMemory", "Weight"), _Field("1", _number)),
    **dict.fromkeys(("NodeHostName", "NodeAddr"), _Field("", str)),
    "TmpDisk": _Field("0", _number),
    "AvailableFeatures": _Field("", _names),
    "Gres": _Field("", _resources),
}
_PARTITION_FIELDS = {
    **dict.fromkeys(("Default", "Hidden", "LLN", "ReqResv", "RootOnly"), _Field("NO", _yes_or_no)),
    **dict.fromkeys(("MaxNodes", "MaxCPUsPerNode"), _Field(_UNLIMITED, _number)),
    **dict.fromkeys(("GraceTime", "MinNodes"), _Field("0", _number)),
    **dict.fromkeys(("PriorityJobFactor", "PriorityTier"), _Field("1", _number)),
    **dict.fromkeys(("AllowAccounts", "AllowQos"), _Field("ALL", _folded_names)),
    **dict.fromkeys(("DenyAccounts", "DenyQos", "QoS"), _Field("", _folded_names)),
    "AllowGroups": _Field("ALL", _names),
    "AllocNodes": _Field("ALL", _hosts),
    "Nodes": _Field("", _hosts),
    "DefaultTime": _Field("NONE", _time),
    "MaxTime": _Field(_UNLIMITED, _time),
    "OverSubscribe": _Field("NO", _sharing),
    "State": _Field("UP", _state),
}
