"""Everything that the mig role owns on a host, compared with what is wanted, in one pass."""

from __future__ import annotations

from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Iterable, Mapping

from ..base import systemd
from ..base.errors import Busy, GpuError
from ..base.values import MAX_SECONDS, whole_number
from ..gpus.dead_gpus import nvidia_cards
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import devices_of, mark
from ..holders.rule import BusyRule, schedulers_if
from ..nvidia.driver import Driver
from ..nvidia.facts import devices, gpu_entry
from ..nvidia.missing_cards import refuse_missing_cards
from ..nvidia.model import Gpu
from ..nvidia.nvml import optional_session
from ..run import followers, interrupted
from ..run.boot_records import mig_addresses
from ..run.history import History
from ..run.interrupted import left_stopped
from ..run.parts import MIG
from ..run.plans import StatePlan, Status, boot_records, drift_status
from ..run.runs import Run
from .boot import UNIT, boot_content
from .coverage import decided, differing
from .goals import layout_goals, passed_over
from .host_plan import HostPlan, predicted, retry_while_busy
from .layout import describe_layout, layout_entries, parse_layout
from .losses import find_losses
from .plan_words import MIG_MANAGER_UNIT, mode_changes, removed_names, summary

_MIG_MANAGER_ENABLED = (
    f"{MIG_MANAGER_UNIT} is enabled, and would undo this layout at boot. Run `systemctl disable {MIG_MANAGER_UNIT}`."
)


def plan_role(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `mig_plan`. What is wrong with the host is a status, not a failure."""
    run, excluded = Run.of(options), Exclusion.of(options)
    on_busy = options["on_busy"]
    plan = StatePlan(Status.CONVERGED, "", waits=on_busy == "wait", skips=on_busy == "skip")
    try:
        plan = replace(plan, stamp=run.last_stamp(), drift=["services"] if left_stopped() else [])
        timeout = whole_number(options["timeout"], "`timeout`", MAX_SECONDS)
        return retry_while_busy(partial(_plan_role, options, run, excluded, plan), timeout if plan.waits else 0)
    except GpuError as error:
        return plan.as_result(error)


def mig_manager_warnings() -> list[str]:
    return [_MIG_MANAGER_ENABLED] if systemd.is_enabled(MIG_MANAGER_UNIT) else []


def _plan_role(options: Mapping[str, Any], run: Run, excluded: Exclusion, begun: StatePlan) -> dict[str, Any]:
    rule = BusyRule.of(options, run)
    has_layout, has_record = options["layout"] is not None, bool(interrupted.gpus())
    entries = parse_layout(options["layout"]) if has_layout else []
    with optional_session() if has_layout or has_record else nullcontext() as nvml:
        gpus = Driver(nvml).snapshot(excluded) if nvml else []
        has_cards = bool(gpus or (nvml and (Driver(nvml).indexes() or nvidia_cards())))  # Dead ones count.
        stored = UNIT.record.read() if has_layout and options["persist"] else None
        excluded.refuse_lost_gpus(gpus, UNIT.record, stored)
        refuse_missing_cards((entry.chooses for entry in entries), gpus, stored, excluded)
        request = partial(layout_goals, entries if gpus else [], excluded=excluded)
        host = HostPlan(gpus, request)
        if (
            host.plans or host.renamings or has_record or options["describe"]
        ):  # Holders cannot be in the way of no change.
            gpus = mark(gpus, rule)
            host = HostPlan(gpus, request)
        losses = find_losses(nvml, gpus, run, excluded, decided(host))

    later = host.once_free() if host.busy else None
    has_other_work = host.plans or losses.plans or (run.is_undoing and options["settings"] is not None)
    may_skip = options["on_busy"] == "skip" and bool(has_other_work)
    is_blocked = bool(host.busy or losses.busy) and not may_skip
    plans = (later or host.plans) if is_blocked else host.plans
    if plans or host.renamings:
        from .protect_check import refuse_mistyped_protection  # Not for a converged host.

        refuse_mistyped_protection(rule, host, [*(later or plans), *host.renamings])
    hidden = passed_over(entries, gpus, excluded)
    has_mig_manager = bool(host.goals and mig_manager_warnings())
    past = History(run)
    behind = [] if run.is_rollout else followers.lagging_in_words()  # A roll-out renews them in its last step.
    drift = {
        "layout": bool(host.plans or host.busy),
        "names": bool(host.renamings),
        "boot": _boot_differs(options, host, stored, run, excluded),
        "rival": has_mig_manager and options["persist"],
        "services": bool(left_stopped()),
        "lost": bool(losses.parts),
        "interrupted": not run.is_rollout and bool(behind or losses.resolved or past.is_interrupted()),
    }
    shown = [*plans, *host.renamings, *losses.plans]
    prediction = predicted(gpus, shown)
    changed = {plan.after.index: plan.after for plan in shown}
    after = [changed.get(gpu.index, gpu) for gpu in gpus]
    counts = {"before": _device_counts(gpus, excluded), "after": _device_counts(after, excluded)}
    disruptive = drift["layout"] or losses.changes_devices
    protected = rule.matches(devices_of(gpus), "mig_protect") if has_layout else {}
    selection = excluded.plan_fields(gpus, stored, protected, has_cards)
    found = replace(
        begun,
        status=drift_status(any(drift.values())),
        drift=[name for name, differs in drift.items() if differs],
        disruptive=disruptive,
        writes=disruptive or drift["names"] or drift["lost"],
        waitable=later is not None or (bool(losses.busy) and not host.busy),
        refusal=_MIG_MANAGER_ENABLED if drift["rival"] else None,
        notes=[*selection["notes"], *losses.notes, *(f"is not all partitioned: {one}" for one in hidden)],
        selectors=selection["selectors"],
        entries=layout_entries(options["layout"]) if has_layout else [],
        covers={address: [MIG] for address in decided(host)},
        matches_nothing=has_layout and _matches_nothing(host, excluded),
        diff=prediction["diff"],
        device_counts=counts if gpus else None,
        provisional=prediction["provisional"],
        coming_gpus=[_coming(plan.after) for plan in (*plans, *losses.plans)],
        changes_mode=any(mode_changes(plans).values()),
        renames=drift["names"],
        restores=drift["lost"],
        previous_layout=describe_layout(differing(host)) if differing(host) else None,
        outdates=_outdated(host),
        busy_gpus=[*host.busy, *losses.busy],
        records=[*boot_records(), *(["history"] if past.shows_management() else [])],
        schedulers=schedulers_if(disruptive),
        setbacks=past.recent_failures(),
        interrupted_layout=past.interrupted_layout("mig"),
    )
    own = {
        "on_busy": options["on_busy"],
        "persists": options["persist"],
        "changing_gpus": [plan.before.index for plan in plans],
        "stored_gpus": mig_addresses(_stored_on_disk(stored)),
        "on_demand": _on_demand(host),
        "warnings": [
            *(_warnings(host, excluded, has_cards) if has_layout else ()),
            *([_MIG_MANAGER_ENABLED] if has_mig_manager else ()),
        ],
    }
    if options["describe"]:
        own.update(actions=prediction["actions"], mode_changes=mode_changes(plans))
        own["planned_layout"] = _planned_layout(host, options["layout"]) if drift["layout"] else None
        own["schedulers_here"] = schedulers_if(own["on_demand"])  # Whom a pass would disturb.
    if options["describe"] and has_layout:
        own["gpus"] = list(map(gpu_entry, gpus))
        own["planned_gpus"] = list(map(gpu_entry, after))
        own["excluded_gpus"] = [gpu.index for gpu in gpus if gpu in excluded]
    if is_blocked:
        from .in_the_way import pods_in_the_way  # Not for a converged host.

        pods = [] if losses.busy else [pod.as_dict() for pod in pods_in_the_way(host)]
        causes = [
            *map(str, {**host.busy, **losses.busy}.values()),
            *(f"{one}." for one in removed_names(plans, "The layout removes")),
        ]
        raise Busy(" ".join(causes), **replace(found, in_the_way=pods).as_result(**own))
    words = partial(summary, found, gpus, [*plans, *host.renamings], losses, behind)
    return replace(found, summary=words(is_done=False), once_done=words(is_done=True)).as_result(**own)


def _device_counts(gpus: Iterable[Gpu], excluded: Exclusion) -> dict[str, int]:
    in_service = (gpu for gpu in gpus if gpu not in excluded)
    return dict(Counter(one["profile"] or f"whole {gpu.name}" for gpu in in_service for one in devices(gpu)))


def _stored_on_disk(stored: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """A run that is to remove the record may find it damaged."""
    with suppress(GpuError):
        return stored or UNIT.record.read()
    return None


def _outdated(host: HostPlan) -> dict[str, str]:
    if not any(goal.names for goal in host.goals.values()) or "containers" in boot_records():
        return {}
    return {"containers": "has named slices, which containers can ask for only with gpu_containers: true"}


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
    resolved = [after.get(gpu.index, gpu) for gpu in host.gpus if gpu.index in certain]
    return layout_entries(layout) + (describe_layout(resolved) if resolved else [])


def _boot_differs(
    options: Mapping[str, Any], host: HostPlan, stored: Mapping[str, Any] | None, run: Run, excluded: Exclusion
) -> bool:
    if not options["persist"]:
        return bool(UNIT.drift(None, options["shipped"], excluded.names))
    if options["layout"] is None:
        return False
    return bool(
        UNIT.drift(boot_content(host.gpus, host.goals, stored, run, excluded), options["shipped"], excluded.names)
    )


def _matches_nothing(host: HostPlan, excluded: Exclusion) -> bool:
    return not host.goals and any(gpu.supported and gpu not in excluded for gpu in host.gpus)


def _warnings(host: HostPlan, excluded: Exclusion, has_cards: bool) -> list[str]:
    warnings = []
    if not has_cards:
        warnings.append("This host has a MIG layout, and neither an NVIDIA card nor the driver. It is passed over.")
    if _matches_nothing(host, excluded):
        warnings.append("The layout matches none of this host's MIG GPUs, so it changes nothing.")
    return warnings
