"""The participant's plan: whether the node has to be held, and whether it can be."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from ...module_utils._core.base.errors import DriverError, GpuError, Invalid
from ...module_utils._core.run.plans import drift_status, refusal
from .api import Api, ApiError
from .eviction import refuse_unmovable
from .node import HOLD
from .obstacles import obstacles_to_a_change, other_owners
from .plugin import unservable
from .pod import Pod, listed
from .snapshot import Snapshot


def plan(api: Api, snapshot: Snapshot, brief: Mapping[str, Any]) -> dict[str, Any]:
    node, settings = snapshot.node, snapshot.settings
    is_stale = snapshot.plugin is not None and snapshot.offer.is_stale
    is_disruptive = brief["devices_will_change"] or is_stale
    in_the_way = {holder["id"] for holder in brief["in_the_way"]}
    staying = in_the_way - {pod.uid for pod in snapshot.pods if pod.is_paused_by(settings.pause_labels)}
    evicted = [pod for pod in snapshot.pods if pod.uid in staying and settings.evicts]
    try:
        _refuse(list(other_owners(snapshot, api.dra_drivers(node.name))))
        layout_problem, obstacles = (
            _layout_problem(snapshot, brief["coming_gpus"]),
            list(obstacles_to_a_change(snapshot)),
        )
        if is_disruptive and layout_problem:
            raise Invalid(layout_problem)
        if is_disruptive:
            _refuse(obstacles)
            _try_permissions(api, snapshot, evicted)
    except GpuError as error:
        held = [f"is still held by an earlier run; see the annotation {HOLD}"] if node.is_held else []
        return {**refusal(error), "notes": held}
    reasons = {
        "the device plugin restarts": brief["devices_will_change"],
        "the device plugin's list of devices is out of date": is_stale,
        "the node is still held by an earlier run": node.is_held,
    }
    return {
        "status": drift_status(any(reasons.values())),
        "summary": "; ".join(reason for reason, applies in reasons.items() if applies) or "no drift",
        "node": node.name,
        "disruptive": is_disruptive,
        "held": node.is_held,
        "awaits_release": not is_disruptive,
        "most_drained": settings.most_unavailable,
        "spares_jobs": True,
        "evicts": settings.evicts or bool(in_the_way and not staying),
        "notes": list(_notes(snapshot, [layout_problem, *obstacles], evicted)),
        # For a pass, which would otherwise choose this node each time.
        "unchangeable": obstacles[0] if obstacles and not node.is_held else None,
        "withheld": snapshot.plugin_state.withheld,
    }


def _layout_problem(snapshot: Snapshot, coming: Sequence[Mapping[str, Any]]) -> str | None:
    gpus = {gpu["pci_address"]: gpu for gpu in snapshot.host["gpus"]}
    gpus.update({gpu["pci_address"]: gpu for gpu in coming if gpu["pci_address"] in gpus})
    cause = unservable(snapshot.plugin_state.strategy, list(gpus.values()))
    return f"The device plugin cannot serve this layout: {cause}." if cause else None


def _try_permissions(api: Api, snapshot: Snapshot, evicted: Sequence[Pod]) -> None:
    """Make each write as a dry run, so that no permission is found missing halfway."""
    api.nodes(HOLD)
    api.patch(snapshot.node, snapshot.node.holding(snapshot.plugin_state), dry_run=True)
    refuse_unmovable(evicted)
    for pod in evicted:
        try:
            api.evict(pod, dry_run=True)
        except ApiError as error:
            if not error.is_transient:  # The budget may allow it by then.
                raise


def _notes(snapshot: Snapshot, problems: Sequence[str | None], evicted: Sequence[Pod]) -> Iterator[str]:
    yield from (f"cannot be changed as it stands. {problem}".rstrip(".") for problem in problems if problem)
    if evicted:
        yield f"has pods in the way, for kubernetes_node_evict to evict: {listed(evicted)}"
    if snapshot.node.is_held:
        return
    if snapshot.plugin is None:
        yield "runs no device plugin, so what it offers to pods is not checked"
    elif snapshot.offer.withheld:
        yield f"offers pods no device of GPU {', '.join(str(gpu['index']) for gpu in snapshot.offer.withheld)}"


def _refuse(problems: Sequence[str]) -> None:
    """These set the node aside. They are no fault of the layout, so the other nodes go on."""
    if problems:
        raise DriverError(" ".join(problems), problems=problems)
