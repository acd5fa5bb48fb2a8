"""Each host's variables, and all that keeps `apply` from taking the fleet over as it is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Collection, Iterable, Mapping

from ...module_utils._core.base.hostlists import compress, in_order
from ...module_utils._core.run.plans import Plan, Status
from .._rollout.participant import Kind
from .._rollout.progress import first_plans
from .._rollout.registry import BY_NAME
from .clusters import Cluster, Readings

_REMEDIES = {
    Kind.STATE: "apply would change its devices ({}). Take its layout out of your inventory, and run adopt again.",
    Kind.FOLLOWER: "apply would stop containers ({}). Set container_runtime_allow_restart: false.",
    Kind.SCHEDULER: (
        "apply would drain it ({}). Make the scheduler's files and your variables describe the devices that it has, "
        "or accept one drain."
    ),
}
_KEPT = "It stays as the file has it."
_ANEW = "To adopt it anew, take it out of the file."


@dataclass
class Fleet:
    variables: dict[str, dict[str, Any]] = field(default_factory=dict)
    hardware: dict[str, str] = field(default_factory=dict)  # Such as 4x_a100.
    groups: dict[str, list[str]] = field(default_factory=dict)  # That the variables refer to.
    # Each text with its hosts, since like hosts have like faults.
    obstacles: dict[str, list[str]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)


def combine(
    readings: Readings, clusters: Mapping[str, Cluster], hostvars: Mapping[str, Any], listed: Collection[str]
) -> Fleet:
    """Combine the hosts' readings. `listed` are the groups of the earlier file."""
    fleet = Fleet()
    for host, reading in readings.items():
        if "variables" not in reading:
            message = " ".join(str(reading.get("msg") or "It was not read.").split())
            _add(fleet.obstacles, host, [f"{message.rstrip('.')}. Repair that, or leave the host out with gpu_hosts."])
            continue
        fleet.hardware[host] = "_".join(f"{count}x_{model}" for model, count in reading["models"].items())
        if reading["variables"]:
            fleet.variables[host] = dict(reading["variables"])
        _add(fleet.obstacles, host, reading["obstacles"])
        _add(fleet.notes, host, reading["notes"])
        variables = hostvars[host]
        for name, plan in first_plans(variables).plans.items():
            problems = (variables.get(BY_NAME[name].plan_variable) or {}).get("problems")
            if plan.disruptive and reading["is_kept"] and not problems:
                _add(fleet.notes, host, [f"{_KEPT} apply would change it ({plan.summary}). {_ANEW}"])
                continue
            _add(fleet.obstacles, host, problems or _obstacles(BY_NAME[name].kind, plan))
            _add(fleet.notes, host, (f"It {note}." for note in plan.notes))
    for cluster in clusters.values():
        _add_cluster(fleet, cluster, readings, listed)
    for host in [host for host in fleet.variables if readings[host]["is_kept"]]:
        names = ", ".join(fleet.variables.pop(host))
        _add(fleet.notes, host, [f"{_KEPT} It lacks {names}. {_ANEW}"])
    return fleet


def in_words(texts: Mapping[str, Iterable[str]]) -> list[str]:
    return [f"{compress(in_order(set(hosts)))}: {text}" for text, hosts in texts.items()]


def _obstacles(kind: Kind, plan: Plan) -> list[str]:
    if plan.disruptive:
        return [_REMEDIES[kind].format(plan.summary)]
    return [] if plan.status in (Status.CONVERGED, Status.DIFFERS) else [plan.summary]


def _add_cluster(fleet: Fleet, cluster: Cluster, readings: Readings, listed: Collection[str]) -> None:
    shared = {
        "slurm_gres_controller": cluster.controller,
        "slurm_gres_clients": (cluster.clients or cluster.clients_group in listed) and [cluster.clients_group],
    }
    for host in cluster.gpu_nodes:
        new = {name: value for name, value in shared.items() if value and name not in readings[host]["given"]}
        if new:
            fleet.variables.setdefault(host, {}).update(new)
        if ("slurm_gres_clients" in new and not readings[host]["is_kept"]) or cluster.clients_group in listed:
            fleet.groups[cluster.clients_group] = cluster.clients
    for host in cluster.clients:
        _add(fleet.obstacles, host, readings[host]["slurm"].get("problems", ()))
    if cluster.controller is None and "slurm_gres_controller" not in readings[cluster.gpu_nodes[0]]["given"]:
        fleet.obstacles[
            f"Slurm's controller {cluster.controller_in_slurm} is not in the inventory. Add it, or give its inventory "
            "name in slurm_gres_controller."
        ] = cluster.gpu_nodes
    if cluster.unread_nodes:
        fleet.notes[
            "These Slurm nodes were not read, so their slurm.conf will not follow the controller's. Add them to "
            "gpu_hosts, or to slurm_gres_clients."
        ] = cluster.unread_nodes


def _add(texts: dict[str, list[str]], host: str, found: Iterable[str]) -> None:
    for text in found:
        texts.setdefault(text, []).append(host)
