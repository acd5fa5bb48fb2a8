"""Bring a host to a layout: snapshot, plan, execute, report."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..holders.rule import BusyRule
from ..run import boot_records, history
from ..run.runs import Run
from ..run.supervision import Announce, supervised
from . import driver
from .cdi import following
from .executor import execute
from .holders import amd_rule, refuse_if_busy
from .inventory import DeviceFacts
from .layout import as_layout, parse_layout
from .model import Card
from .planner import Plan, make_plan
from .report import report
from .states import amd_states


def partition(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `amd_partition`."""
    run, excluded = Run.of(options), Exclusion.of(options)
    single = {"gpus": options["gpus"], "compute": options["compute"]}
    entries = parse_layout(options["layout"] if options["compute"] is None else single)
    rule = amd_rule(options["protect"], options["services"], run.holders_before_change("amd"), run.is_reverting)

    def converge(announce: Announce) -> dict[str, Any]:
        cards = driver.snapshot()
        plan = make_plan(entries, cards, excluded)
        refuse_if_busy(plan.switches, cards, rule)
        result = report(plan, cards)
        if check_mode or not plan.switches:
            return {**result, "devices": _devices(plan.outcome(cards), rule)}
        run.note_holders("amd", rule.known)
        result["warnings"] += [] if run.is_rollout else _boot_warnings(plan)
        with history.recording(
            run, amd_states(one.card for one in plan.switches), lambda: amd_states(driver.snapshot())
        ):
            with following([switch.card for switch in plan.switches]) as stale:
                if run.is_undoing:
                    result.update(_switch_each(plan, cards, rule, announce))
                else:
                    execute(plan.switches, cards, rule, announce)
            result["warnings"] += stale
        return {**result, "devices": _devices(driver.snapshot(), rule), "provisional": False}

    return supervised(converge, options, run, check_mode)


def _switch_each(plan: Plan, cards: Sequence[Card], rule: BusyRule, announce: Announce) -> dict[str, Any]:
    """Return what the result has to say of the GPUs that could not go back."""
    stuck = {}
    for switch in sorted(plan.switches, key=lambda switch: switch.card.load_order):
        try:
            execute([switch], cards, rule, announce)
        except GpuError as error:
            stuck[switch.card.index] = str(error).replace("Every GPU is", "That GPU is")
    if not stuck:
        return {}
    modes = {card.pci_address: card.compute for card in driver.snapshot() if card.pci_address in plan.modes}
    actions = [switch.action() for switch in plan.switches if switch.card.index not in stuck]
    left = {"skipped_gpus": list(stuck), "msg": " ".join(stuck.values()), "reached_layout": as_layout(modes)}
    return {**left, "actions": actions, "changed": bool(actions)}


def _boot_warnings(plan: Plan) -> list[str]:
    stored = (boot_records.AMD.read() or {}).get("compute", {})
    labels = ", ".join(
        one.card.label for one in plan.switches if stored.get(one.card.pci_address, one.mode) != one.mode
    )
    advice = "Run the module amd_boot afterwards, or use the role amd_partition."
    return [f"The next boot undoes this on {labels}, since the boot unit has other modes. {advice}"] if labels else []


def _devices(cards: Sequence[Card], rule: BusyRule) -> list[dict[str, Any]]:
    facts = DeviceFacts(cards, rule)
    return [device for card in cards for device in facts.of(card)]
