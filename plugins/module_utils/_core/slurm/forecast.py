"""What `scontrol show` would say of each node and partition once slurmctld has read a configuration.

Values have one spelling, so that a forecast and slurmctld's own word can be compared.
"""

from __future__ import annotations

import re
from typing import Callable, Dict, Mapping, NamedTuple

from ..base import slurm_conf as conf
from ..base.hostlists import compress, expand, in_order
from . import spellings
from .config import Config
from .spellings import UNLIMITED

Fields = Dict[str, str]


class Topology(NamedTuple):
    cpus: int
    sockets: int
    cores: int
    threads: int


class _Field(NamedTuple):
    default: str
    spelling: Callable[[str], str] = str.upper
    is_optional: bool = False  # scontrol prints it only where it is set.


_NODE_FIELDS = {
    **dict.fromkeys(("CPUTot", "Sockets", "CoresPerSocket", "ThreadsPerCore"), _Field("1")),
    **dict.fromkeys(("CoreSpecCount", "MemSpecLimit"), _Field("0", spellings.number, is_optional=True)),
    **dict.fromkeys(("NodeHostName", "NodeAddr"), _Field("", str)),
    "RealMemory": _Field("1", spellings.number),
    "TmpDisk": _Field("0", spellings.number),
    "Weight": _Field("1", spellings.weight),
    "AvailableFeatures": _Field("", spellings.names),
    "CpuBind": _Field("", spellings.binding, is_optional=True),
    "Gres": _Field("", spellings.resources),
}
_SWITCHES = ("Default", "DisableRootJobs", "ExclusiveTopo", "ExclusiveUser", "Hidden", "LLN", "ReqResv", "RootOnly")
_PARTITION_FIELDS = {
    **dict.fromkeys(_SWITCHES, _Field("NO", spellings.yes_or_no)),
    **dict.fromkeys(("MaxNodes", "MaxCPUsPerNode", "MaxCPUsPerSocket"), _Field(UNLIMITED, spellings.number)),
    **dict.fromkeys(("GraceTime", "MinNodes"), _Field("0", spellings.number)),
    **dict.fromkeys(("PriorityJobFactor", "PriorityTier"), _Field("1", spellings.number)),
    **dict.fromkeys(("AllowAccounts", "AllowQos"), _Field("ALL", spellings.folded_allowed)),
    **dict.fromkeys(("DenyAccounts", "DenyQos", "QoS", "JobDefaults"), _Field("", spellings.folded_names)),
    **dict.fromkeys(("Alternate", "TRESBillingWeights"), _Field("", spellings.first_word, is_optional=True)),
    "AllowGroups": _Field("ALL", spellings.allowed),
    "AllocNodes": _Field("ALL", spellings.allowed_hosts),
    "CpuBind": _Field("", spellings.binding, is_optional=True),
    "Nodes": _Field("", spellings.hosts),
    "DefaultTime": _Field("NONE", spellings.time),
    "MaxTime": _Field(UNLIMITED, spellings.time),
    "Exclusive": _Field(""),
    "OverSubscribe": _Field("NO", spellings.sharing),
    "OverTimeLimit": _Field("NONE", spellings.number),
    "PreemptMode": _Field("OFF", spellings.preemption),
    "State": _Field("UP", spellings.state),
}


def topology(keys: Mapping[str, str]) -> Topology:
    """Fill in and correct the counts of a node's line as Slurm does."""

    def count(key: str) -> int | None:
        value = spellings.number(conf.lookup(keys, key) or "")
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
            for field in _worked_out_by_slurm(config, keys, found[name]):
                del found[name][field]
    return found


def forced_states(config: Config) -> dict[str, str]:
    """The nodes that the files take out of service at each start, whatever was done to them since."""
    states = {name: conf.lookup(found.keys, "State") or "" for name, found in config.nodes.items()}
    for line in (line for line in config.settings if line.kind == "downnodes"):
        states.update(dict.fromkeys(expand(line.get("DownNodes") or ""), line.get("State") or "DOWN"))
    words = {name: re.match("DOWN|DRAIN|FAIL", state.upper()) for name, state in states.items()}
    return {name: word[0] for name, word in words.items() if word}


def partitions(config: Config) -> dict[str, Fields]:
    found = {}
    # Of several partitions that say Default=YES, the last one is.
    default = [name for name, one in config.partitions.items() if conf.is_yes(conf.lookup(one.keys, "Default"))][-1:]
    for name, (stated, _line) in config.partitions.items():
        keys = conf.folded_keys(stated)
        general = {key: config.setting(key) for key in ("preemptmode", "disablerootjobs")}
        per_gpu = (f"{key}={spellings.number(keys[key])}" for key in ("defcpupergpu", "defmempergpu") if key in keys)
        derived = {"oversubscribe": keys.get("shared", "NO"), "jobdefaults": ",".join(per_gpu)}
        fields = _stated(_PARTITION_FIELDS, {**general, **derived, **keys})
        fields.update(Default=str([name] == default), Nodes=compress(_members(config, keys.get("nodes", ""))))
        if "priority" in keys:
            fields.update(PriorityJobFactor=keys["priority"], PriorityTier=keys["priority"])
        for limit in ("DefMem", "MaxMem"):
            unit = next((unit for unit in ("Node", "CPU") if f"{limit}per{unit}".lower() in keys), None)
            fields[f"{limit}Per{unit or 'Node'}"] = keys.get(f"{limit}per{unit}".lower(), UNLIMITED)
        for kind in ("Accounts", "Qos"):
            if spellings.allowed(fields[f"Allow{kind}"]) != "ALL":
                fields[f"Deny{kind}"] = ""
        found[name] = {**partition_fields(fields), **_sharing(fields)}
        if spellings.minutes(found[name]["DefaultTime"]) > spellings.minutes(found[name]["MaxTime"]):
            found[name]["DefaultTime"] = "NONE"
        if "{" in keys.get("nodes", ""):
            del found[name]["Nodes"]  # A function of the topology, which only slurmctld can work out.
    return found


def node_fields(printed: Mapping[str, str]) -> Fields:
    return _spelt(_NODE_FIELDS, printed)


def partition_fields(printed: Mapping[str, str]) -> Fields:
    fields = _spelt(_PARTITION_FIELDS, printed)
    if fields.get("Exclusive") in ("NODE", "TOPO"):
        fields.pop("OverSubscribe", None)  # It is then printed as NO, whatever the line says.
    for limit in ("DefMem", "MaxMem"):
        for unit in (unit for unit in ("Node", "CPU") if f"{limit}Per{unit}" in printed):
            amount = spellings.number(printed[f"{limit}Per{unit}"])
            fields[limit] = UNLIMITED if amount in ("0", UNLIMITED) else f"{amount} per {unit}"
    return fields


def other_partition_fields(printed: Mapping[str, str]) -> Fields:
    """A partition's settings that have no forecast."""
    derived = re.compile(r"Total.*|TRES|NodeSets|(Def|Max)MemPer.*")
    return {key: value for key, value in printed.items() if key not in _PARTITION_FIELDS and not derived.fullmatch(key)}


def _worked_out_by_slurm(config: Config, keys: Mapping[str, str], fields: Fields) -> set[str]:
    """The reserved cores and memory, where slurmd reports them or slurmctld corrects them."""
    if config.has("TaskPluginParam", "SlurmdSpecOverride"):
        return {"CoreSpecCount", "MemSpecLimit"}
    totals = {
        "CoreSpecCount": str(int(fields["Sockets"]) * int(fields["CoresPerSocket"])),
        "MemSpecLimit": fields["RealMemory"],
    }
    too_much = {
        key for key, total in totals.items() if not (fields[key] + total).isdecimal() or int(fields[key]) >= int(total)
    }
    return too_much | ({"CoreSpecCount"} if "cpuspeclist" in keys else set())


def _sharing(stated: Fields) -> Fields:
    """From 26.05, the one word of Exclusive overrides three older keys, and scontrol prints it in their place."""
    word, shares = stated["Exclusive"].upper(), spellings.sharing(stated["OverSubscribe"])
    if word in ("NO", "NONE"):
        return {"Exclusive": "NO", "OverSubscribe": "NO" if shares == "EXCLUSIVE" else shares}
    word = word or next((one for one in ("Topo", "User") if conf.is_yes(stated[f"Exclusive{one}"])), "NO").upper()
    return {"Exclusive": "NODE" if shares == "EXCLUSIVE" and word != "TOPO" else word, "OverSubscribe": shares}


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
    present = {name: field for name, field in fields.items() if name in values or field.is_optional}
    return {name: field.spelling(values.get(name, field.default)) for name, field in present.items()}
