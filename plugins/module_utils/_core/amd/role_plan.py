"""Everything that the amd_partition role owns on a host, compared with what is wanted, in one pass."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..holders.rule import BusyRule, schedulers_if
from ..run.history import History
from ..run.interrupted import left_stopped
from ..run.parts import AMD
from ..run.plans import StatePlan, Status, boot_records, drift_status
from ..run.runs import Run
from . import driver
from .boot import UNIT, boot_content
from .holders import all_devices, amd_rule, refuse_if_busy
from .inventory import planned_entries
from .layout import as_layout, parse_layout
from .model import Card
from .planner import Plan, make_plan, plan_teardown
from .report import report


def plan_role(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `amd_plan`. What is wrong with the host is a status, not a failure."""
    run, excluded = Run.of(options), Exclusion.of(options)
    found = StatePlan(Status.CONVERGED, "")
    try:
        rule = amd_rule(options["protect"], options["services"], is_reverting=run.is_reverting)
        # First, so that a host that is refused gets its exporter back too.
        is_stopped = set(left_stopped()).intersection(rule.units)
        found = replace(found, stamp=run.last_stamp(), drift=["services"] if is_stopped else [])
        return _compare(options, rule, found, run, excluded)
    except GpuError as error:
        return found.as_result(error)


def _compare(
    options: Mapping[str, Any], rule: BusyRule, begun: StatePlan, run: Run, excluded: Exclusion
) -> dict[str, Any]:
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
    differences = {"layout": plan.switches, "boot": boot, "services": begun.drift, "interrupted": interrupted}
    drift = [name for name, differs in differences.items() if differs]
    planned = planned_entries(plan.outcome([switch.card for switch in plan.switches]))
    reported = report(plan, cards)
    in_service = [card for card in cards if card not in excluded]
    counts = {"before": _device_counts(in_service), "after": _device_counts(plan.outcome(in_service))}
    found = replace(
        begun,
        status=drift_status(drift),
        summary=_summary(plan, drift),
        drift=drift,
        disruptive=bool(plan.switches),
        writes=bool(plan.switches),
        entries=as_layout(plan.modes),
        covers={address: [AMD] for address in plan.modes},
        diff=reported["diff"],
        device_counts=counts if cards else None,
        provisional=plan.provisional,
        coming_gpus=[{**gpu, "devices": [{"profile": one["profile"]} for one in gpu["devices"]]} for gpu in planned],
        previous_layout=as_layout({one.card.pci_address: one.card.compute for one in plan.switches}),
        records=boot_records(),
        schedulers=schedulers_if(plan.switches),
        interrupted_layout=interrupted,
        **excluded.plan_fields(cards, stored, rule.matches(all_devices(cards), "amd_partition_protect"), bool(cards)),
    )
    own = {"boot_state": "present" if wants_unit else "absent", "warnings": reported["warnings"]}
    if options["describe"]:
        own.update(actions=reported["actions"], planned_gpus=planned)
    try:
        refuse_if_busy(plan.switches, cards, rule)
    except GpuError as error:
        return found.as_result(error, **own)
    return found.as_result(**own)


def _device_counts(cards: Sequence[Card]) -> dict[str, int]:
    names = {None: "whole AMD GPU", "SPX": "whole AMD GPU"}
    kinds = (names.get(card.compute, str(card.compute).lower()) for card in cards for _device in card.devices)
    return dict(Counter(kinds))


def _summary(plan: Plan, drift: Sequence[str]) -> str:
    gpus_by_change: dict[str, list[str]] = {}
    for switch in plan.switches:
        gpus_by_change.setdefault(f"{switch.card.compute} to {switch.mode}", []).append(str(switch.card.index))
    parts = [f"AMD GPU {', '.join(gpus)}: {change}" for change, gpus in gpus_by_change.items()]
    if plan.provisional:
        parts[-1] += " (provisional)"
    if "boot" in drift:
        parts.append("AMD boot unit")
    if "services" in drift:
        parts.append("AMD exporter left stopped")
    if "interrupted" in drift:
        parts.append("an earlier run was interrupted")
    return "; ".join(parts) or "no drift"
