"""The participant's plan: whether the node has to be held, and whether it can be."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Any, Iterator, Mapping, Sequence

from ...module_utils._core.base.errors import Busy, DriverError, GpuError, Invalid
from ...module_utils._core.run.plans import SchedulerPlan, Status, drift_status
from .api import Api, ApiError
from .daemons import DRIVER_LABEL, EXPORTER_LABEL, missing_daemons, unpaused_exporters
from .eviction import refuse_unmovable
from .node import HOLD, Node
from .obstacles import obstacles_to_a_change, other_owners
from .plugin import SUFFIX_REMEDY, SUFFIXED, unservable
from .pod import Pod, listed
from .snapshot import Snapshot


def plan(api: Api, snapshot: Snapshot, context: Mapping[str, Any]) -> dict[str, Any]:
    node, settings = snapshot.node, snapshot.settings
    is_stale = snapshot.plugin is not None and snapshot.offer.is_stale
    stranded = snapshot.stranded_pods
    is_disruptive = context["devices_will_change"] or is_stale or bool(stranded and settings.evicts)
    in_the_way = {holder["id"] for holder in context["in_the_way"]}
    staying = in_the_way - {pod.uid for pod in snapshot.pods if pod.is_paused_by(settings.pause_labels)}
    evicted = [pod for pod in snapshot.pods if (pod.uid in staying or pod in stranded) and settings.evicts]
    gpus = _after_the_change(snapshot, context["coming_gpus"])
    obstacles = [*obstacles_to_a_change(snapshot), *_misnaming(snapshot, gpus)]
    layout_problem = _layout_problem(snapshot, gpus)
    try:
        _refuse(list(other_owners(snapshot, api.dra_drivers(node.name))))
        if is_disruptive and layout_problem and context["coming_gpus"]:
            raise Invalid(layout_problem)
        if is_disruptive:
            _refuse([*filter(None, [layout_problem]), *obstacles])
            _try_permissions(api, snapshot, evicted)
        elif stranded and not node.is_held:
            raise Busy(f"{_stranded(stranded)}. Delete such pods, or set `kubernetes_node_evict: true`.")
    except GpuError as error:
        if node.is_held and node.is_ready and "problems" in error.details:
            # Nothing may change, and an earlier run's hold must still end.
            return SchedulerPlan(Status.BUSY, str(error), held=True).as_result(node=node.name)
        held = [f"is still held by an earlier run; see the annotation {HOLD}"] if node.is_held else []
        return SchedulerPlan(Status.BROKEN, "", notes=held).as_result(error)
    reasons = {
        "the device plugin restarts": context["devices_will_change"],
        "the device plugin's list of devices is out of date": is_stale,
        _stranded(stranded): stranded and settings.evicts,
        "the node is still held by an earlier run": node.is_held,
    }
    return SchedulerPlan(
        drift_status(any(reasons.values())),
        "; ".join(reason for reason, applies in reasons.items() if applies) or "no drift",
        disruptive=is_disruptive,
        held=node.is_held,
        awaits_release=not is_disruptive,
        most_drained=settings.most_unavailable,
        evicts=settings.evicts or bool(in_the_way and not staying),
        notes=list(_notes(snapshot, [layout_problem, *obstacles], evicted)),
    ).as_result(
        node=node.name,
        # For a pass, which would otherwise choose this node each time.
        unchangeable=obstacles[0] if obstacles and not node.is_held else None,
        withheld=snapshot.plugin_state.withheld,
        replicas={**(snapshot.plugin.time_sliced() if snapshot.plugin else {}), **snapshot.offer.replicas},
        refused_profiles=_refused_profiles(snapshot),
    )


def plan_without_driver(api: Api, node: Node, reason: str) -> dict[str, Any]:
    """The node is deferred. If an earlier run's taint keeps the driver's pod away, this run lets that pod in."""
    is_barred = DRIVER_LABEL in missing_daemons(node, api.pods_on(node.name))
    return SchedulerPlan(Status.BUSY, reason, held=is_barred).as_result(node=node.name, lacks_driver=True)


def _stranded(pods: Sequence[Pod]) -> str:
    return f"{listed(pods)} got a whole GPU that is now in MIG mode, and cannot compute on it"


def _after_the_change(snapshot: Snapshot, coming: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    changed = {gpu["pci_address"]: gpu for gpu in coming}
    return [changed.get(gpu["pci_address"], gpu) for gpu in snapshot.host["gpus"]]


def _layout_problem(snapshot: Snapshot, gpus: Sequence[Mapping[str, Any]]) -> str | None:
    cause = unservable(snapshot.plugin_state.strategy, gpus)
    return f"The device plugin cannot serve this layout: {cause}." if cause else None


def _drops_suffixes(snapshot: Snapshot) -> bool:
    is_old = snapshot.plugin is not None and snapshot.plugin.drops_suffixes
    return bool(snapshot.offer.misnamed) or (is_old and snapshot.plugin_state.strategy == "mixed")


def _misnaming(snapshot: Snapshot, gpus: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    profiles = {one["profile"] for gpu in gpus for one in gpu["devices"] if fnmatchcase(one["profile"] or "", SUFFIXED)}
    if profiles and _drops_suffixes(snapshot):
        yield f"The device plugin offers {', '.join(sorted(profiles))} under the plain profile's name. {SUFFIX_REMEDY}."


def _refused_profiles(snapshot: Snapshot) -> dict[str, str]:
    """Those of which a new slice would not get the name that pods ask for, as patterns with the reason."""
    renamed = snapshot.plugin.time_sliced() if snapshot.plugin and snapshot.plugin.renames_shared else ()
    refused = dict.fromkeys(renamed, "the device plugin offers that profile only as a shared resource")
    if _drops_suffixes(snapshot):
        refused[SUFFIXED] = f"the device plugin would offer it under the plain profile's name. {SUFFIX_REMEDY}"
    return refused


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
    if exporters := unpaused_exporters(snapshot.pods, snapshot.settings.pause_labels):
        yield (
            f"runs the exporter {listed(exporters)}, which cannot be paused, and may keep slices from changing. Label "
            f"the GPU nodes {EXPORTER_LABEL}=true and add that to the nodeSelector of its DaemonSet"
        )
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
