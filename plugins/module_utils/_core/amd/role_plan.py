"""Everything that the amd_partition role owns on a host, compared with what is wanted, in one pass."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..holders.rule import BusyRule, schedulers_if
from ..run.history import History
from ..run.parts import AMD
from ..run.plans import boot_records, drift_status, refusal
from ..run.runs import Run
from ..run.services import left_stopped
from . import driver
from .boot import UNIT, boot_content
from .holders import all_devices, amd_rule, refuse_if_busy
from .inventory import planned_entries
from .layout import as_layout, parse_layout
from .planner import Plan, make_plan, plan_teardown
from .report import report


def plan_role(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `amd_plan`. What is wrong with the host is a status, not a failure."""
    run, excluded = Run.of(options), Exclusion.of(options)
    result: dict[str, Any] = {"disruptive": False, "waitable": False, "drift": [], "actions": [], "entries": []}
    try:
        rule = amd_rule(options["protect"], options["services"], is_reverting=run.is_reverting)
        result.update(stamp=run.last_stamp())
        # First, so that a host that is refused gets its exporter back too.
        result["drift"] = ["services"] if set(left_stopped()).intersection(rule.units) else []
        plan = _compare(options, rule, result, run, excluded)
    except GpuError as error:
        return {**result, **error.details, **refusal(error)}
    return {**result, "status": drift_status(result["drift"]), "summary": _summary(plan, result)}


def _compare(options: Mapping[str, Any], rule: BusyRule, result: dict[str, Any], run: Run, excluded: Exclusion) -> Plan:
    """Make the plan, and put into `result` what differs."""
    teardown, has_layout = options["teardown"], options["layout"] is not None and not options["teardown"]
    entries = parse_layout(options["layout"]) if has_layout else []
    cards = driver.snapshot() if teardown or has_layout else []
    stored = UNIT.record.read() if has_layout and options["persist"] else None
    excluded.refuse_lost_gpus(cards, UNIT.record, stored)
    plan = plan_teardown(cards, excluded) if teardown else make_plan(entries, cards, excluded)

    wants_unit = options["persist"] and not teardown
    if not wants_unit:
        boot = UNIT.drift(None, options["shipped"], excluded.names)
    elif has_layout:
        boot = UNIT.drift(
            boot_content(plan.outcome(cards), plan.modes, stored, run, excluded), options["shipped"], excluded.names
        )
    else:
        boot = []
    interrupted = History(run).interrupted_layout("amd")
    drift = {"layout": plan.switches, "boot": boot, "services": result["drift"], "interrupted": interrupted}
    planned = planned_entries(plan.outcome([switch.card for switch in plan.switches]))
    result.update(
        report(plan, cards),
        changed=False,
        drift=[name for name, differences in drift.items() if differences],
        disruptive=bool(plan.switches),
        schedulers=schedulers_if(plan.switches),
        covers={address: [AMD] for address in plan.modes},
        previous_layout=as_layout({one.card.pci_address: one.card.compute for one in plan.switches}),
        boot_state="present" if wants_unit else "absent",
        entries=as_layout(plan.modes),
        records=boot_records(),
        interrupted_layout=interrupted,
        **excluded.plan_fields(cards, stored, rule.matches(all_devices(cards), "amd_partition_protect")),
        coming_gpus=[{**gpu, "devices": [{"profile": one["profile"]} for one in gpu["devices"]]} for gpu in planned],
        **({} if options["brief"] else {"planned_gpus": planned}),
    )
    refuse_if_busy(plan.switches, cards, rule)
    return plan


def _summary(plan: Plan, result: Mapping[str, Any]) -> str:
    gpus_by_change: dict[str, list[str]] = {}
    for switch in plan.switches:
        gpus_by_change.setdefault(f"{switch.card.compute} to {switch.mode}", []).append(str(switch.card.index))
    parts = [f"AMD GPU {', '.join(gpus)}: {change}" for change, gpus in gpus_by_change.items()]
    if plan.provisional:
        parts[-1] += " (provisional)"
    if "boot" in result["drift"]:
        parts.append("AMD boot unit")
    if "services" in result["drift"]:
        parts.append("AMD exporter left stopped")
    if "interrupted" in result["drift"]:
        parts.append("an earlier run was interrupted")
    return "; ".join(parts) or "no drift"
