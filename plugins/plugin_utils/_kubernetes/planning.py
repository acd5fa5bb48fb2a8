"""The participant's plan: whether the node has to be held, and whether it can be."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from ...module_utils._core.errors import DriverError, GpuError, Invalid
from ...module_utils._core.plans import drift_status, refusal
from .api import Api, ApiError
from .eviction import refuse_unmovable
from .node import HOLD
from .obstacles import obstacles_to_a_change, other_owners
from .plugin import unservable
from .pod import Pod, listed
from .view import View


def plan(api: Api, view: View, brief: Mapping[str, Any]) -> dict[str, Any]:
    node, settings = view.node, view.settings
    is_stale = view.plugin is not None and view.offer.is_stale
    is_disruptive = brief["devices_will_change"] or is_stale
    in_the_way = {holder["id"] for holder in brief["in_the_way"]}
    staying = in_the_way - {pod.uid for pod in view.pods if pod.is_paused_by(settings.pause_labels)}
    evicted = [pod for pod in view.pods if pod.uid in staying and settings.evicts]
    try:
        _refuse(list(other_owners(view, api.dra_drivers(node.name))))
        misfit, obstacles = _misfit(view, brief["coming_gpus"]), list(obstacles_to_a_change(view))
        if is_disruptive and misfit:
            raise Invalid(misfit)
        if is_disruptive:
            _refuse(obstacles)
            _try_permissions(api, view, evicted)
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
        "notes": list(_notes(view, [misfit, *obstacles], evicted)),
        # For a pass, which would otherwise choose this node each time.
        "unchangeable": obstacles[0] if obstacles and not node.is_held else None,
        "withheld": view.service.withheld,
    }


def _misfit(view: View, coming: Sequence[Mapping[str, Any]]) -> str | None:
    gpus = {gpu["pci_address"]: gpu for gpu in view.host["gpus"]}
    gpus.update({gpu["pci_address"]: gpu for gpu in coming if gpu["pci_address"] in gpus})
    cause = unservable(view.service.strategy, list(gpus.values()))
    return f"The device plugin cannot serve this layout: {cause}." if cause else None


def _try_permissions(api: Api, view: View, evicted: Sequence[Pod]) -> None:
    """Rehearse the writes, so that no permission is found missing halfway."""
    api.nodes(HOLD)
    api.patch(view.node, view.node.holding(view.service), rehearse=True)
    refuse_unmovable(evicted)
    for pod in evicted:
        try:
            api.evict(pod, rehearse=True)
        except ApiError as error:
            if not error.is_for_now:  # The budget may allow it by then.
                raise


def _notes(view: View, problems: Sequence[str | None], evicted: Sequence[Pod]) -> Iterator[str]:
    yield from (f"cannot be changed as it stands. {problem}".rstrip(".") for problem in problems if problem)
    if evicted:
        yield f"has pods in the way, for kubernetes_node_evict to evict: {listed(evicted)}"
    if view.node.is_held:
        return
    if view.plugin is None:
        yield "runs no device plugin, so what it offers to pods is not checked"
    elif view.offer.withheld:
        yield f"offers pods no device of GPU {', '.join(str(gpu['index']) for gpu in view.offer.withheld)}"


def _refuse(problems: Sequence[str]) -> None:
    """These set the node aside. They are no fault of the layout, so the other nodes go on."""
    if problems:
        raise DriverError(" ".join(problems), problems=problems)
