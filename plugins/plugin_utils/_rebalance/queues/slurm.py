"""Slurm's queue, from the result of `slurm_queue_info`."""

from __future__ import annotations

import re
from typing import Any, Collection, Mapping

from ....module_utils._core.base.hostlists import expand
from ....module_utils._core.slurm import gres
from ....module_utils._core.slurm.settings import cluster_settings
from ..._variables import Variables
from ..supply import profile_name
from ..waiting import Job, Node, Queue

# Names of features, joined by one of the two operators. Brackets, counts and mixed operators are not followed.
_PLAIN_CONSTRAINT = re.compile(r"[\w.=:+-]*(?:(?:[&,][\w.=:+-]+)*|(?:\|[\w.=:+-]+)*)")


def cluster_of(variables: Variables) -> str:
    return cluster_settings({"controller": variables.get("slurm_gres_controller")})["controller"]


def read(result: Mapping[str, Any], hosts: Mapping[str, Variables]) -> Queue:
    known = result["nodes"]
    names = {host: one.text("slurm_gres_node_name") or one["inventory_hostname_short"] for host, one in hosts.items()}
    found = {host: dict(known[name], name=name) for host, name in names.items() if name in known}
    types = {host: _types(hosts[host].get("slurm_gres_types")) for host in found}
    nodes = {host: _node(found[host], types[host]) for host in found}
    words = {word for node in nodes.values() for word in node.aliases}

    places: dict[object, frozenset[str]] = {}
    jobs = []
    for job in result["jobs"]:
        slices = dict(job["slices"])
        key = (job["partitions"], job["required"], job["excluded"], job["features"], job["nodes"], *slices)
        if key not in places:
            # Where a profile has been renamed, a new slice of it would not be of the type that the job names.
            able = {host: one for host, one in found.items() if all(types[host].get(w, w) == w for w in slices)}
            places[key] = _places(job, able)
        ignored_because = job["ignored_because"]
        if not ignored_because and not all(word in words or _is_profile(word) for word in slices):
            ignored_because = "it asks for a type that is no MIG profile"
        if not ignored_because and not _PLAIN_CONSTRAINT.fullmatch(job["features"]):
            ignored_because = "its constraint has brackets, counts or both operators"
        if not ignored_because and 0 < len(expand(job["required"])) < job["nodes"]:
            ignored_because = "it names only some of its nodes"
        jobs.append(
            Job(
                job["name"],
                slices,
                places[key],
                job["since"],
                dict(job["needs"]),
                job["nodes"],
                job["count"],
                ignored_because,
            )
        )
    return Queue(jobs, nodes)


def _is_profile(word: str) -> bool:
    """Slurm knows a slice by its full name, never by its size or its id."""
    name = profile_name(word)
    return name is not None and name.gigabytes is not None


def _types(renames: Any) -> dict[str, Any]:
    """The type of each renamed profile. A key may also be a full name, which ends in the profile."""
    by_profile = {old.rpartition("_")[2]: new for old, new in gres.parse_renames(renames).items()}
    return {profile: new for profile, new in by_profile.items() if _is_profile(profile)}


def _node(found: Mapping[str, Any], types: Mapping[str, Any]) -> Node:
    aliases = {new: profile for profile, new in types.items() if new}
    return Node(
        idle={aliases.get(kind, kind): count for kind, count in found["idle"].items()},
        room=dict(found["room"]),
        aliases=aliases,
        # Slurm kills the jobs of a node whose GRES change.
        frozen="the node has jobs" if found["has_jobs"] else None,
        closed=None if found["in_service"] else f"the node is {found['state']}",
        unfinished=found["unfinished"],
    )


def _places(job: Mapping[str, Any], nodes: Mapping[str, Mapping[str, Any]]) -> frozenset[str]:
    partitions, required, excluded = (set(expand(job[key])) for key in ("partitions", "required", "excluded"))
    return frozenset(
        host
        for host, node in nodes.items()
        if not partitions.isdisjoint(node["partitions"])
        and (node["name"] in required or not required)
        and node["name"] not in excluded
        and _has_features(job["features"], node["features"])
    )


def _has_features(constraint: str, features: Collection[str]) -> bool:
    return any(all(name in features for name in re.findall(r"[^&,]+", part)) for part in constraint.split("|"))
