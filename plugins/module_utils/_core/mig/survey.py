"""Everything that the mig role owns on a host, compared with what is wanted, in one pass."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Mapping, Sequence

from .. import exclusion, followers, history, interrupted, runs
from ..errors import Busy, GpuError
from ..holders.holder import named, unique
from ..holders.rule import BusyRule
from ..host import host_path
from ..losses import Losses, find_losses
from ..parts import MIG
from ..plans import boot_records, drift_status, exclusions, refusal, schedulers_if
from ..services import left_stopped
from ..values import MAX_SECONDS, whole_number
from .boot import UNIT, boot_content
from .coverage import decided, differing
from .driver import Driver
from .facts import devices, gpu_entry
from .goals import layout_goals
from .holders import devices_of, mark
from .host_plan import HostPlan, predicted, retry_while_busy
from .layout import describe_layout, layout_entries, parse_layout
from .model import Gpu
from .nvml import optional_session
from .planner import Plan
from .steps import CREATE_INSTANCE, DESTROY_INSTANCE, DISABLE, ENABLE

RIVAL_UNIT = "nvidia-mig-manager.service"

_RIVAL_FINDING = f"{RIVAL_UNIT} is enabled, and would undo this layout at boot. Run `systemctl disable {RIVAL_UNIT}`."
_DETAILS = ("actions", "planned_layout")


def survey(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `mig_plan`. What is wrong with the host is a status, not a failure."""
    owed: list[str] = []
    waits = options["on_busy"] == "wait"
    stance: dict[str, Any] = {"waits": waits, "skips": options["on_busy"] == "skip", "persists": options["persist"]}
    stance["on_busy"] = options["on_busy"]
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
    return [_RIVAL_FINDING] if any(host_path("/etc/systemd/system").glob(f"*.wants/{RIVAL_UNIT}")) else []


def _survey(options: Mapping[str, Any]) -> dict[str, Any]:
    rule = BusyRule(options["protect"], options["services"])
    has_layout, is_owed = options["layout"] is not None, bool(interrupted.gpus())
    entries = parse_layout(options["layout"]) if has_layout else []
    with optional_session() if has_layout or is_owed else nullcontext() as nvml:
        gpus = Driver(nvml).snapshot() if nvml else []
        stored = UNIT.record.read() if has_layout and options["persist"] else None
        UNIT.refuse_lost_gpus(gpus, stored)
        request = partial(layout_goals, entries if gpus else [])
        host = HostPlan(gpus, request)
        if host.plans or host.renamings or is_owed or options["describe"]:  # Holders cannot be in the way of no change.
            gpus = mark(gpus, rule)
            host = HostPlan(gpus, request)
        owed = find_losses(nvml, gpus, decided(host))

    later = host.once_free() if host.busy else None
    may_skip = options["on_busy"] == "skip" and bool(host.plans or owed.plans)
    is_blocked = bool(host.busy or owed.busy) and not may_skip
    plans = (later or host.plans) if is_blocked else host.plans
    if plans or host.renamings:
        from .protect_check import refuse_mistyped_protection  # Not for a converged host.

        refuse_mistyped_protection(rule, host, [*(later or plans), *host.renamings])
    has_rival = bool(host.goals and rival_warnings())
    behind = followers.behind()
    drift = {
        "layout": bool(host.plans or host.busy),
        "names": bool(host.renamings),
        "boot": _boot_differs(options, host, stored, has_layout),
        "rival": has_rival and options["persist"],
        "services": bool(left_stopped()),
        "lost": bool(owed.parts),
        "interrupted": not runs.is_in_rollout() and bool(behind or owed.settled or history.is_interrupted()),
    }
    shown = [*plans, *host.renamings, *owed.plans]
    prediction = predicted(gpus, shown)
    disruptive = drift["layout"] or owed.changes_devices
    selection = exclusions(gpus, stored, rule.matches(devices_of(gpus), "mig_protect") if has_layout else {})
    result = {
        **{key: prediction[key] for key in ("actions", "diff", "provisional")},
        "status": drift_status(any(drift.values())),
        "records": [*boot_records(), *(["history"] if history.shows_management() else [])],
        "coming_gpus": [_coming(plan.after) for plan in (*plans, *owed.plans)],
        "drift": [name for name, differs in drift.items() if differs],
        "disruptive": disruptive,
        "schedulers": schedulers_if(disruptive),
        "refusal": _RIVAL_FINDING if drift["rival"] else None,
        "renames": drift["names"],
        "restores": drift["lost"],
        "waitable": later is not None or (bool(owed.busy) and not host.busy),
        "changing_gpus": [plan.before.index for plan in plans],
        "busy_gpus": [*host.busy, *owed.busy],
        "entries": layout_entries(options["layout"]) if has_layout else [],
        "covers": {address: [MIG] for address in decided(host)},
        "stored_gpus": [entry["gpus"][0] for entry in (_stored_on_disk(stored) or {}).get("layout", ())],
        "previous_layout": describe_layout(differing(host)) if differing(host) else None,
        "interrupted_layout": history.interrupted_layout("mig"),
        "on_demand": _on_demand(host),
        "outdates": _outdated(host, plans),
        **selection,
        "notes": [*selection["notes"], *owed.notes],
        "planned_layout": _planned_layout(host, options["layout"]) if drift["layout"] else None,
        "mode_changes": {
            state: [plan.before.pci_address for plan in plans if any(step.action == action for step in plan.steps)]
            for state, action in (("enabled", ENABLE), ("disabled", DISABLE))
        },
    }
    result["warnings"] = [*(_warnings(host) if has_layout else ()), *([_RIVAL_FINDING] if has_rival else ())]
    if options["describe"]:
        result["setbacks"] = history.setbacks()
    if options["describe"] and has_layout:
        after = {plan.after.index: plan.after for plan in shown}
        result["gpus"] = list(map(gpu_entry, gpus))
        result["planned_gpus"] = [gpu_entry(after.get(gpu.index, gpu)) for gpu in gpus]
        result["excluded_gpus"] = [gpu.index for gpu in gpus if exclusion.is_excluded(gpu)]
    if is_blocked:
        from .in_the_way import pods_in_the_way  # Not for a converged host.

        pods = [] if owed.busy else pods_in_the_way(host)
        causes = [
            *map(str, {**host.busy, **owed.busy}.values()),
            *(f"{one}." for one in _losses_in_words(plans, "The layout removes")),
        ]
        raise Busy(" ".join(causes), **result, in_the_way=[pod.as_dict() for pod in pods])
    return {**result, "summary": _summary(result, gpus, [*plans, *host.renamings], owed, behind)}


def _stored_on_disk(stored: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """A run that is to remove the record may find it damaged."""
    with suppress(GpuError):
        return stored or UNIT.record.read()
    return None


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


def _planned_layout(host: HostPlan, layout: Any) -> list[Any]:
    """Pin what the layout's GPUs are to hold, so that they get the same once a reboot has emptied them."""
    after = {plan.after.index: plan.after for plan in (*host.plans, *host.renamings)}
    certain = {index for index, goal in host.goals.items() if not goal.unresolved and index not in host.busy}
    settled = [after.get(gpu.index, gpu) for gpu in host.gpus if gpu.index in certain]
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
    return warnings


def _losses_in_words(plans: Sequence[Plan], verb: str) -> list[str]:
    """The named slices that go. A name that passes to another slice takes its service along, so that is said too."""
    places = {name: (plan.after.index, place) for plan in plans for name, place in plan.after.names.items()}
    leaving = [
        name
        for plan in plans
        for name, place in plan.before.names.items()
        if places.get(name) != (plan.before.index, place)
    ]
    words = [f"{name} (the name passes to another slice)" if name in places else name for name in leaving]
    return [f"{verb} the named {'slices' if words[1:] else 'slice'} {', '.join(words)}"] if words else []


def _summary(
    result: Mapping[str, Any], gpus: Sequence[Gpu], plans: Sequence[Plan], owed: Losses, behind: Sequence[str]
) -> str:
    steps = [step for plan in plans for step in plan.steps]
    parts = []
    if steps:
        indexes = ", ".join(map(str, dict.fromkeys(step.gpu.index for step in steps)))
        destroyed, created = (
            sum(step.action == kind for step in steps) for kind in (DESTROY_INSTANCE, CREATE_INSTANCE)
        )
        modes = "".join(
            f"MIG {state} on {len(addresses)}, " for state, addresses in result["mode_changes"].items() if addresses
        )
        noun = "instance" if destroyed == 1 else "instances"
        parts.append(f"GPU {indexes}: {modes}{destroyed} {noun} destroyed, {created} created")
    parts += _losses_in_words(plans, "removes")
    if result["busy_gpus"]:
        held = unique(holder for gpu in gpus if gpu.index in result["busy_gpus"] for holder in gpu.all_holders)
        parts.append(f"GPU {', '.join(map(str, result['busy_gpus']))} skipped as busy: {named(held)}")
    words = {
        "lost": f"puts back the {owed.in_words()}",
        "names": "names of slices",
        "boot": "boot unit",
        "rival": f"{RIVAL_UNIT} is enabled",
        "services": "services left stopped",
        "interrupted": "an earlier run was interrupted",
    }
    parts += [text for drift, text in words.items() if drift in result["drift"]]
    return "; ".join([*parts, *(behind if "interrupted" in result["drift"] else ())]) or "no drift"
