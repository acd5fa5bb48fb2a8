"""What a pass found on the hosts that it read."""

from __future__ import annotations

import json
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, Mapping, NamedTuple, Sequence

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.mig.layout import describe_layout
from ...module_utils._core.run.plans import Status
from .._capacity.planning import read_gpus
from .._rollout.omissions import with_refusal
from .._rollout.participant import Kind
from .._rollout.progress import first_plans
from .._rollout.registry import FIRST, PARTICIPANTS
from .._variables import Variables
from .backoff import backoff
from .orders import Order
from .planning import Change
from .readiness import obstacle, was_interrupted
from .supply import Host
from .waiting import Node


class Reading(NamedTuple):
    host: Host
    stamp: str = ""
    is_unfinished: bool = False  # An earlier pass left it halfway, and this one can see that through.

    def order(self, changes: Sequence[Change]) -> Order:
        after = {change.plan.after.index: change.plan.after for change in changes}
        gpus = [after.get(gpu.index, gpu) for gpu in self.host.gpus or () if gpu.pci_address in self.host.on_demand]
        return Order(layout=json.dumps(describe_layout(gpus)), stamp=self.stamp)


def reading(name: str, node: Node, variables: Mapping[str, Any]) -> Reading:
    found, mig = first_plans(variables), variables.get(FIRST.plan_variable) or {}
    if found.status is Status.INVALID:
        raise Invalid(f"{name}: {found.summary}")
    is_unfinished = node.unfinished or was_interrupted(found)
    schedulers = [variables.get(one.plan_variable) or {} for one in PARTICIPANTS if one.kind is Kind.SCHEDULER]
    as_changing = {**mig, "disruptive": True, "schedulers": mig.get("schedulers_here")}
    why_not = (
        obstacle(found, mig, is_unfinished)
        or with_refusal(as_changing, Variables(variables)).get("refusal")
        or next(filter(None, (plan.get("unchangeable") for plan in schedulers)), None)
        or backoff(mig.get("setbacks"), is_unfinished)
    )
    is_unfinished = is_unfinished and not (why_not or node.frozen) and bool(mig.get("on_demand"))
    if is_unfinished:
        node = replace(node, idle=None)  # Its scheduler has the devices from before.
    elif node.unfinished:
        node = replace(node, closed="a pass left the node closed")
    if "gpus" not in mig:
        return Reading(Host(node, obstacle=why_not))
    # What apply would make of a half-made GPU is where finishing it starts.
    entries = [
        gpu for gpu in mig["planned_gpus" if is_unfinished else "gpus"] if gpu["index"] not in mig["excluded_gpus"]
    ]
    read = read_gpus(name, entries)
    withheld = [address for plan in schedulers for address in plan.get("withheld", ())]
    gpus = [gpu for gpu, is_known in read if is_known]
    setbacks = mig.get("setbacks") or {}
    host = Host(node, gpus, mig["on_demand"], why_not, withheld, bool(setbacks), setbacks.get("gpus", ()))
    for plan in schedulers:
        patterns, names = plan.get("refused_profiles", {}), {one for all_ in host.on_demand.values() for one in all_}
        refused = {one: why for one in names for pattern, why in patterns.items() if fnmatchcase(one, pattern)}
        host = replace(
            host, replicas={**host.replicas, **plan.get("replicas", {})}, refused={**host.refused, **refused}
        )
    if not all(is_known for _gpu, is_known in read):
        return Reading(replace(host, obstacle=why_not or "not all of its GPUs' holders could be read"))
    return Reading(host, mig["stamp"], is_unfinished)
