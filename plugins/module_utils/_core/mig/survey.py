"""Everything that the mig role owns on a host, compared with what is wanted, in one pass."""

from __future__ import annotations

from functools import partial
from typing import Any, Mapping, Sequence

from .. import exclusion, runs
from ..errors import Busy, GpuError
from ..holders.holder import named, unique
from ..holders.rule import BusyRule
from ..host import host_path
from ..plans import boot_records, drift_status, exclusions, refusal
from ..services import left_stopped
from ..values import MAX_SECONDS, whole_number
from .boot import UNIT, boot_content
from .driver import read_gpus
from .facts import devices, gpu_entry
from .goals import layout_goals
from .holders import devices_of, mark
from .host_plan import HostPlan, predicted, retry_while_busy
from .layout import describe_layout, layout_entries, parse_layout
from .model import Gpu
from .planner import Plan
from .steps import CREATE_INSTANCE, DESTROY_INSTANCE, DISABLE, ENABLE

RIVAL_UNIT = "nvidia-mig-manager.service"

_DETAILS = ("actions", "planned_layout")


def survey(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `mig_plan`. What is wrong with the host is a status, not a failure."""
    owed: list[str] = []
    waits = options["on_busy"] == "wait"
    stance: dict[str, Any] = {"waits": waits, "skips": options["on_busy"] == "skip", "persists": options["persist"]}
    try:
        stance["stamp"] = runs.last_stamp()
        owed = ["services"] if left_stopped() else []
        timeout = whole_number(options["timeout"], "`timeout`", MAX_SECONDS)
        result = retry_while_busy(partial(_survey, options), timeout if waits else 0)
    except GpuError as error:
        blank = {"disruptive": False, "waitable": False, "drift": owed, "actions": []}
        result = {**blank, **error.details, **refusal(error)}
    return {**{key: result[key] for key in result if not (options["brief"] and key in _DETAILS)}, **stance}


def rival_warnings() -> list[str]:
    if not any(host_path("/etc/systemd/system").glob(f"*.wants/{RIVAL_UNIT}")):
        return []
    return [f"{RIVAL_UNIT} is enabled, and would undo this layout at boot. Run `systemctl disable {RIVAL_UNIT}`."]


def _survey(options: Mapping[str, Any]) -> dict[str, Any]:
    rule = BusyRule(options["protect"], options["services"])
    has_layout = options["layout"] is not None
    entries = parse_layout(options["layout"]) if has_layout else []
    gpus = read_gpus() if has_layout else []
    stored = UNIT.record.read() if has_layout and options["persist"] else None
    UNIT.refuse_lost_gpus(gpus, stored)
    request = partial(layout_goals, entries if gpus else [])
    host = HostPlan(gpus, request)
    if host.plans or host.renamings or options["describe"]:  # Holders cannot be in the way of no change.
        gpus = mark(gpus, rule)
        host = HostPlan(gpus, request)

    later = host.once_free() if host.busy else None
    is_blocked = bool(host.busy) and not (options["on_busy"] == "skip" and host.plans)
    plans = (later or host.plans) if is_blocked else host.plans
    interrupted = runs.interrupted_layout("mig")
    drift = {
        "layout": bool(host.plans or host.busy),
        "names": bool(host.renamings),
        "boot": _boot_differs(options, host, stored, has_layout),
        "services": bool(left_stopped()),
        "interrupted": interrupted is not None,
    }
    prediction = predicted(gpus, [*plans, *host.renamings])
    result = {
        **{key: prediction[key] for key in ("actions", "diff", "provisional")},
        "status": drift_status(any(drift.values())),
        "records": boot_records(),
        "coming_gpus": [_coming(plan.after) for plan in plans],
        "drift": [name for name, differs in drift.items() if differs],
        "disruptive": drift["layout"],
        "renames": drift["names"],
        "waitable": later is not None,
        "changing_gpus": [plan.before.index for plan in plans],
        "busy_gpus": list(host.busy),
        "entries": layout_entries(options["layout"]) if has_layout else [],
        "previous_layout": _previous_layout(host) if drift["layout"] or drift["names"] else None,
        "interrupted_layout": interrupted,
        "on_demand": _on_demand(host),
        "outdates": _outdated(host, plans),
        **exclusions(gpus, stored, rule.matches(devices_of(gpus), "mig_protect") if has_layout else {}),
        "planned_layout": _planned_layout(host, options["layout"]) if drift["layout"] else None,
        "mode_changes": {
            state: [plan.before.pci_address for plan in plans if any(step.action == action for step in plan.steps)]
            for state, action in (("enabled", ENABLE), ("disabled", DISABLE))
        },
    }
    result["warnings"] = _warnings(host) if has_layout else []
    if options["describe"] and has_layout:
        after = {plan.after.index: plan.after for plan in (*plans, *host.renamings)}
        result["gpus"] = list(map(gpu_entry, gpus))
        result["planned_gpus"] = [gpu_entry(after.get(gpu.index, gpu)) for gpu in gpus]
        result["excluded_gpus"] = [gpu.index for gpu in gpus if exclusion.is_excluded(gpu)]
    if is_blocked:
        from .in_the_way import pods_in_the_way  # Not for a converged host.

        raise Busy(str(host.busy_error()), **result, in_the_way=[pod.as_dict() for pod in pods_in_the_way(host)])
    return {**result, "summary": _summary(result, gpus)}


def _outdated(host: HostPlan, plans: Sequence[Plan]) -> dict[str, str]:
    if any(goal.names for goal in host.goals.values()):
        return {"containers": "has named slices, which containers can ask for only with gpu_containers: true"}
    if not plans:
        return {}
    from ..containers import cdi, cdi_settings  # Not for a converged host.

    paths = ", ".join(map(str, cdi.gpu_specs(cdi_settings.Settings())))
    advice = "Set gpu_containers: true, or run `systemctl restart nvidia-cdi-refresh`"
    return {"containers": f"has the CDI spec {paths}, which new slices make stale. {advice}"} if paths else {}


def _coming(gpu: Gpu) -> dict[str, Any]:
    mig = {"enabled": gpu.enabled, "profiles": [profile.name for profile in gpu.profiles]}
    return {
        "pci_address": gpu.pci_address,
        "mig": mig,
        "devices": [{"profile": one["profile"]} for one in devices(gpu)],
    }


def _on_demand(host: HostPlan) -> dict[str, list[str]]:
    goals = {gpu.pci_address: host.goals[gpu.index] for gpu in host.gpus if gpu.index in host.goals}
    return {address: [one.name for one in goal.on_demand] for address, goal in goals.items() if goal.on_demand}


def _previous_layout(host: HostPlan) -> list[dict[str, Any]]:
    """A GPU that follows demand and stays as it is goes on following it, or going back would undo a later mix."""
    changing = {*host.busy, *(plan.before.index for plan in (*host.plans, *host.renamings))}
    staying = {gpu.pci_address for gpu in host.gpus if gpu.index not in changing}
    keys = {address: {"on_demand": names} for address, names in _on_demand(host).items() if address in staying}
    return [{**entry, **keys.get(entry["gpus"][0], {})} for entry in describe_layout(host.gpus)]


def _planned_layout(host: HostPlan, layout: Any) -> list[Any]:
    """Pin what every GPU is to hold, so that the layout can be reached from GPUs that a reboot has emptied."""
    after = {plan.after.index: plan.after for plan in (*host.plans, *host.renamings)}
    open_ended = {index for index, goal in host.goals.items() if goal.unresolved or index in host.busy}
    settled = [after.get(gpu.index, gpu) for gpu in host.gpus if gpu.supported and gpu.index not in open_ended]
    return layout_entries(layout) + (describe_layout(settled) if settled else [])


def _boot_differs(
    options: Mapping[str, Any], host: HostPlan, stored: Mapping[str, Any] | None, has_layout: bool
) -> bool:
    if not options["persist"]:
        return bool(UNIT.drift(None, options["shipped"]))
    if not has_layout:
        return False
    return bool(UNIT.drift(boot_content(host.gpus, host.goals, stored), options["shipped"]))


def _warnings(host: HostPlan) -> list[str]:
    warnings = []
    if not host.gpus:
        warnings.append("This host has a MIG layout, and neither an NVIDIA card nor the driver. It is passed over.")
    if not host.goals and any(gpu.supported and not exclusion.is_excluded(gpu) for gpu in host.gpus):
        warnings.append("The layout matches none of this host's MIG GPUs, so it changes nothing.")
    return warnings + (rival_warnings() if host.goals else [])


def _summary(result: Mapping[str, Any], gpus: Sequence[Gpu]) -> str:
    actions: Sequence[Mapping[str, Any]] = result["actions"]
    parts = []
    if actions:
        indexes = ", ".join(map(str, dict.fromkeys(action["gpu"] for action in actions)))
        destroyed, created = (
            sum(step["action"] == kind for step in actions) for kind in (DESTROY_INSTANCE, CREATE_INSTANCE)
        )
        modes = "".join(
            f"MIG {state} on {len(addresses)}, " for state, addresses in result["mode_changes"].items() if addresses
        )
        noun = "instance" if destroyed == 1 else "instances"
        parts.append(f"GPU {indexes}: {modes}{destroyed} {noun} destroyed, {created} created")
    if result["busy_gpus"]:
        held = unique(holder for gpu in gpus if gpu.index in result["busy_gpus"] for holder in gpu.all_holders)
        parts.append(f"GPU {', '.join(map(str, result['busy_gpus']))} skipped as busy: {named(held)}")
    if "names" in result["drift"]:
        parts.append("names of slices")
    if "boot" in result["drift"]:
        parts.append("boot unit")
    if "services" in result["drift"]:
        parts.append("services left stopped")
    if "interrupted" in result["drift"]:
        parts.append("an earlier run was interrupted")
    return "; ".join(parts) or "no drift"
