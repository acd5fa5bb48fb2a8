"""A cluster's Pending pods, from the result of `kubernetes_queue_info`."""

from __future__ import annotations

from typing import Any, Mapping

from ..._kubernetes.settings import Settings
from ..._variables import Variables
from ..waiting import Gang, Job, Node, Queue


def cluster_of(variables: Variables) -> tuple[str, str]:
    return variables.text("kubernetes_node_kubeconfig"), variables.text("kubernetes_node_context")


def read(result: Mapping[str, Any], hosts: Mapping[str, Variables]) -> Queue:
    known, hosts_by_node = result["nodes"], {}
    for host, variables in hosts.items():
        names = Settings(name=variables.text("kubernetes_node_name").lower()).node_names([], host)
        if name := next((name for name in names if name in known), None):
            hosts_by_node[name] = host
    barriers = [
        {hosts_by_node[name]: reason for reason, names in place.items() for name in names if name in hosts_by_node}
        for place in result["places"]
    ]
    places = [frozenset(host for host, reason in place.items() if not reason) for place in barriers]
    jobs = [
        Job(
            job["name"],
            dict(job["slices"]),
            places[job["place"]],
            job["since"],
            dict(job["needs"]),
            ignored_because=job["ignored_because"],
            gang=Gang(*job["gang"]) if job["gang"] else None,
            barriers=barriers[job["place"]],
        )
        for job in result["jobs"]
    ]
    return Queue(jobs, {host: Node(**known[name]) for name, host in hosts_by_node.items()}, result["notes"])
