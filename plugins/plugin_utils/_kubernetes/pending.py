"""The pods that wait for a slice, and what each node has left, as plain data for `rebalance`."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from typing import Any, Collection, Iterable, Mapping, Sequence

from .api import Api
from .gangs import Eligibility, GroupName, PodGroups, group_of
from .node import HOLD, Node
from .placement import amounts, barrier, constraints, depends_on_other_pods, requests
from .plugin import shown_strategy
from .pod import Pod
from .resources import SHARED, profile_of

_VOLUME_TROUBLE = re.compile(r"persistentvolumeclaim|volume node affinity", re.IGNORECASE)
_OVER_QUOTA = re.compile(r"workload is over quota|quota has reached the allowable limit")  # KAI's words.
# Volcano gives the second to those members of a gang for which it has a place.
_REFUSED = ("Unschedulable", "Schedulable")


def read_queue(api: Api) -> dict[str, Any]:
    """With nothing waiting, only the nodes that we hold are looked at."""
    pods = api.pods("status.phase=Pending,spec.nodeName=")
    pending = [pod for pod in pods if not pod.is_leaving and (group_of(pod) or _slices(requests(pod)))]
    waiting = [pod for pod in pending if _slices(requests(pod))]
    running = api.pods("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed") if waiting else ()
    return describe_queue(pending, api.nodes(None if waiting else HOLD), running, PodGroups.read(api, waiting))


def describe_queue(
    pending: Sequence[Pod], nodes: Sequence[Node], running: Iterable[Pod], groups: PodGroups
) -> dict[str, Any]:
    taken: dict[str, Counter[str]] = defaultdict(Counter)
    ready: Counter[GroupName | None] = Counter()
    for pod in running:
        taken[pod.spec["nodeName"]].update(requests(pod))
        ready[group_of(pod)] += not pod.is_leaving
    wanted = {str(pod): requests(pod) for pod in pending}
    ready.update(group_of(pod) for pod in pending if not _slices(wanted[str(pod)]))
    reasons = [(pod, _ignored_because(pod, wanted[str(pod)])) for pod in pending if _slices(wanted[str(pod)])]
    entries = [
        *groups.eligibility([pod for pod, reason in reasons if not reason], ready),
        *((pod, Eligibility(pod.created, ignored_because=reason)) for pod, reason in reasons if reason),
    ]
    places: dict[str, int] = {}
    jobs: list[dict[str, Any]] = [
        {
            "name": f"pod {pod}",
            "slices": _slices(wanted[str(pod)]),
            "needs": {name: amount for name, amount in wanted[str(pod)].items() if not profile_of(name)},
            "place": places.setdefault(json.dumps(constraints(pod), sort_keys=True), len(places)),
            **eligibility._asdict(),
        }
        for pod, eligibility in entries
    ]
    needed = {name for job in jobs for name in job["needs"]}
    return {
        "jobs": jobs,
        "places": [_by_barrier(nodes, json.loads(place)) for place in places],
        "nodes": {node.name: _node(node, taken[node.name], needed) for node in nodes},
        "notes": groups.notes,
    }


def _by_barrier(nodes: Sequence[Node], wanted: Mapping[str, Any]) -> dict[str, list[str]]:
    """The nodes where a pod may run are under the empty text."""
    names: dict[str, list[str]] = {}
    for node in nodes:
        names.setdefault(barrier(node, wanted) or "", []).append(node.name)
    return names


def _node(node: Node, taken: Counter[str], needed: Collection[str]) -> dict[str, Any]:
    has = amounts(node.allocatable) + Counter(name for name in needed if name.startswith("port "))
    obstacles = {
        "the node is not Ready": not node.is_ready,
        "the node is cordoned": node.is_cordoned and not node.is_held_by_a_pass,
        "another run holds the node": node.is_held and not node.is_held_by_a_pass,
        "the node offers no slices by profile": shown_strategy(node) != "mixed" and not node.is_held_by_a_pass,
    }
    return {
        "idle": None if node.is_held_by_a_pass else _slices(has - taken),
        "room": {name: has[name] - taken[name] for name in needed},
        "closed": next((reason for reason, applies in obstacles.items() if applies), None),
        "unfinished": node.is_held_by_a_pass,
    }


def _slices(resources: Mapping[str, int]) -> dict[str, int]:
    return {profile: count for name, count in resources.items() if count and (profile := profile_of(name))}


def _ignored_because(pod: Pod, wanted: Mapping[str, int]) -> str | None:
    conditions = pod.status.get("conditions", ())
    scheduled: Mapping[str, str] = next((one for one in conditions if one["type"] == "PodScheduled"), {})
    reasons = {
        f"the scheduler has not refused it ({scheduled.get('reason', 'not tried yet')})": (
            scheduled.get("reason") not in _REFUSED
        ),
        "its queue is over its quota": _OVER_QUOTA.search(scheduled.get("message", "")),
        "it waits for a volume": _VOLUME_TROUBLE.search(scheduled.get("message", "")),
        "it waits for other pods to be preempted": pod.status.get("nominatedNodeName"),
        "its place depends on other pods": depends_on_other_pods(pod),
        "it has resource claims": pod.spec.get("resourceClaims"),
        f"it asks for a {SHARED} resource": any(name.endswith(SHARED) for name in wanted),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)
