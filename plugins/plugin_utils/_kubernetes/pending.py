"""The pods that wait for a slice, and what each node has left, as plain data for `rebalance`."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from datetime import datetime
from typing import Any, Collection, Iterable, Mapping, Sequence

from .api import Api
from .node import HOLD, Node
from .placement import admits, amounts, constraints, depends_on_other_pods, requests
from .plugin import shown_strategy
from .pod import Pod

_SLICE = re.compile(r"nvidia\.com/mig-(\dg\.\d+gb(?:-\w+)?)(?:\.(.+))?")
_VOLUME_TROUBLE = re.compile(r"persistentvolumeclaim|volume node affinity", re.IGNORECASE)


def read_queue(api: Api) -> dict[str, Any]:
    """With nothing waiting, only the nodes that we hold are looked at."""
    pods = api.pods("status.phase=Pending,spec.nodeName=")
    waiting = [pod for pod in pods if not pod.is_leaving and _slices(requests(pod))]
    running = api.pods("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed") if waiting else ()
    return describe_queue(waiting, api.nodes(None if waiting else HOLD), running)


def describe_queue(waiting: Sequence[Pod], nodes: Sequence[Node], running: Iterable[Pod]) -> dict[str, Any]:
    places: dict[str, list[str]] = {}
    jobs: list[dict[str, Any]] = []
    for pod in waiting:
        place, wanted = json.dumps(constraints(pod), sort_keys=True), requests(pod)
        if place not in places:
            places[place] = [node.name for node in nodes if admits(node, constraints(pod))]
        jobs.append(
            {
                "name": f"pod {pod}",
                "since": datetime.strptime(pod.created, "%Y-%m-%dT%H:%M:%S%z").timestamp(),
                "slices": _slices(wanted),
                "needs": {name: amount for name, amount in wanted.items() if not _SLICE.fullmatch(name)},
                "place": place,
                "ignored_because": _ignored_because(pod, wanted),
            }
        )
    taken: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in running:
        taken[pod.spec["nodeName"]].update(requests(pod))
    needed = {name for job in jobs for name in job["needs"]}
    numbers = {place: number for number, place in enumerate(places)}
    return {
        "jobs": [{**job, "place": numbers[job["place"]]} for job in jobs],
        "places": list(places.values()),
        "nodes": {node.name: _node(node, taken[node.name], needed) for node in nodes},
    }


def _node(node: Node, taken: Counter[str], needed: Collection[str]) -> dict[str, Any]:
    has = amounts(node.allocatable) + Counter(name for name in needed if name.startswith("port "))
    obstacles = {
        "the node is not Ready": not node.is_ready,
        "the node is cordoned": node.is_cordoned and not node.is_held_by_a_pass,
        "the node offers no slices by profile": shown_strategy(node) != "mixed" and not node.is_held_by_a_pass,
    }
    return {
        "idle": None if node.is_held_by_a_pass else _slices(has - taken),
        "room": {name: has[name] - taken[name] for name in needed},
        "closed": next((reason for reason, applies in obstacles.items() if applies), None),
        "unfinished": node.is_held_by_a_pass,
    }


def _slices(resources: Mapping[str, int]) -> dict[str, int]:
    """The plugin writes the + of a profile as a dot."""
    matches = ((_SLICE.fullmatch(name), count) for name, count in resources.items())
    return {"+".join(filter(None, match.groups())): count for match, count in matches if match and count}


def _ignored_because(pod: Pod, wanted: Mapping[str, int]) -> str | None:
    conditions = pod.status.get("conditions", ())
    verdict: Mapping[str, str] = next((one for one in conditions if one["type"] == "PodScheduled"), {})
    reasons = {
        f"the scheduler has not refused it ({verdict.get('reason', 'no verdict')})": (
            verdict.get("reason") != "Unschedulable"
        ),
        "it waits for a volume": _VOLUME_TROUBLE.search(verdict.get("message", "")),
        "it waits for other pods to be preempted": pod.status.get("nominatedNodeName"),
        "its place depends on other pods": depends_on_other_pods(pod),
        "it has resource claims": pod.spec.get("resourceClaims"),
        "it asks for a shared slice": any(name.endswith(".shared") for name in wanted),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)
