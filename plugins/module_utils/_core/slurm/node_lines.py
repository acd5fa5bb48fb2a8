"""A GPU node's line in slicewise.conf: the site's keys or else the hardware, then the options, then the GPUs."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from ..base import slurm_conf as conf
from . import gres
from .config import Config, with_inherited, with_options
from .include import PLACEHOLDER, Include

HARDWARE_KEYS = ("CPUs", "Boards", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore", "RealMemory")

# Slurm takes a change of these keys under a running job.
_HARMLESS_KEYS = dict.fromkeys(("Weight", "Feature", "Features"))
# The memory that a kernel leaves free moves a little between boots. A node that reports too little is drained.
_MEMORY_MARGIN = 0.99
_MEMORY_TOLERANCE = 0.97

Keys = Mapping[str, str]


class NodeLine(NamedTuple):
    keys: Keys
    site_keys: Keys | None


def wanted_line(config: Config, ours: Include, report: Mapping[str, Any], is_known: bool) -> NodeLine:
    """`is_known`: slurmctld has the node, so its line is in use however little it says."""
    name, earlier = report["name"], ours.nodes.get(report["name"], {})
    hardware = _hardware(report, earlier)
    site_keys = ours.site_keys.get(name)
    if name in config.site_nodes:
        site_keys = config.site_nodes[name].keys
    elif site_keys is None and ours.defines(name) and not report["previous_settings"]:
        # Until the role has started the node once, its line is the site's work, unless a killed run wrote it.
        is_ours = _apart_from_gpus(earlier) == _apart_from_gpus(with_options(hardware, report["options"]))
        site_keys = None if is_ours else earlier
    if site_keys == PLACEHOLDER:
        site_keys = None
    if site_keys is not None and not (is_known or states_hardware(with_inherited(config.inherited, site_keys))):
        site_keys = conf.overlay(hardware, site_keys)

    inherited = {key: value for key, value in config.inherited.items() if key.lower() == "gres"}
    keys = with_options(hardware if site_keys is None else conf.overlay(inherited, site_keys), report["options"])
    resources = ",".join(filter(None, (report["gres"], *gres.other_resources(conf.lookup(keys, "Gres")))))
    return NodeLine(conf.overlay(keys, {"Gres": resources or ("" if inherited else None)}), site_keys)


def harms_jobs(config: Config, name: str, line: NodeLine) -> bool:
    """Whether the node gets other resources than it has in the files. Its GPUs are compared with slurmctld's."""
    if name not in config.nodes:
        return True
    before, after = config.nodes[name].keys, with_inherited(config.inherited, line.keys)
    return _apart_from_gpus(conf.overlay(before, _HARMLESS_KEYS)) != _apart_from_gpus(
        conf.overlay(after, _HARMLESS_KEYS)
    )


def states_hardware(keys: Keys) -> bool:
    return any(conf.lookup(keys, key) for key in (*HARDWARE_KEYS, "Sockets", "Procs"))


def _hardware(report: Mapping[str, Any], earlier: Keys) -> dict[str, str]:
    found = int(report["hardware"]["RealMemory"])
    memory = conf.lookup(earlier, "RealMemory") or ""
    if not (memory.isdecimal() and found * _MEMORY_TOLERANCE <= int(memory) <= found):
        memory = str(int(found * _MEMORY_MARGIN))
    return {**report["hardware"], "RealMemory": memory}


def _apart_from_gpus(keys: Keys) -> dict[str, str]:
    others = ",".join(sorted(gres.other_resources(conf.lookup(keys, "Gres"))))
    return conf.folded_keys(conf.overlay(keys, {"Gres": others or None}))
