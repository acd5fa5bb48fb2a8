"""A cluster's Pending pods, from the result of `kubernetes_queue_info`."""

from __future__ import annotations

from typing import Any, Mapping

from ..._kubernetes.settings import Settings
from ..._variables import Variables
from ..waiting import Job, Node, Queue


def cluster_of(variables: Variables) -> tuple[str, str]:
    return variables.text("kubernetes_node_kubeconfig"), variables.text("kubernetes_node_context")


def read(result: Mapping[str, Any], hosts: Mapping[str, Variables]) -> Queue:
    known, hosts_by_node = result["nodes"], {}
    for host, variables in hosts.items():
        names = Settings(name=variables.text("kubernetes_node_name").lower()).node_names([], host)
        if name := next((name for name in names if name in known), None):
            hosts_by_node[name] = host
    places = [frozenset(hosts_by_node[name] for name in names if name in hosts_by_node) for names in result["places"]]
    jobs = [
        Job(
            job["name"],
            dict(job["slices"]),
            places[job["place"]],
            job["since"],
            dict(job["needs"]),
            ignored_because=job["ignored_because"],
        )
        for job in result["jobs"]
    ]
    return Queue(jobs, {host: Node(**known[name]) for name, host in hosts_by_node.items()})
