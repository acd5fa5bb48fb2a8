"""Bring a host to a layout: snapshot, plan, execute, report."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .. import runs
from ..holders.rule import BusyRule
from . import driver
from .executor import execute
from .holders import amd_rule, refuse_if_busy
from .inventory import DeviceFacts
from .layout import as_layout, parse_layout
from .model import Card
from .planner import Plan, make_plan


def partition(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `amd_partition`."""
    # A host compiles what it imports on every run, and a plan changes nothing.
    from ..supervision import Announce, supervised

    single = {"gpus": options["gpus"], "compute": options["compute"]}
    entries = parse_layout(options["layout"] if options["compute"] is None else single)
    rule = amd_rule(options["protect"], options["services"], runs.holders_before_change("amd"))

    def converge(announce: Announce) -> dict[str, Any]:
        cards = driver.snapshot()
        plan = make_plan(entries, cards)
        refuse_if_busy(plan.switches, cards, rule)
        result = report(plan, cards)
        if check_mode or not plan.switches:
            return {**result, "devices": _devices(plan.outcome(cards), rule)}
        with runs.writing_devices("amd", result["previous_layout"], rule.known):
            execute(plan.switches, cards, rule, announce)
        return {**result, "devices": _devices(driver.snapshot(), rule), "provisional": False}

    return supervised(converge, options, check_mode)


def report(plan: Plan, cards: Sequence[Card]) -> dict[str, Any]:
    before = [(s.card, s.card.compute, len(s.card.devices)) for s in plan.switches]
    after = [(s.card, s.mode, s.card.partitions_in(s.mode)) for s in plan.switches]
    return {
        "changed": bool(plan.switches),
        "actions": [switch.action() for switch in plan.switches],
        "provisional": plan.provisional,
        "previous_layout": as_layout({card.pci_address: card.compute for card in cards if card.partitionable}),
        "diff": {"before": _picture(before), "after": _picture(after)},
        "warnings": list(plan.warnings),
    }


def _picture(rows: Sequence[tuple[Card, str | None, int | None]]) -> str:
    return "".join(
        f"{card.label}: {mode}, {'?' if count is None else count} device{'' if count == 1 else 's'}\n"
        for card, mode, count in rows
    )


def _devices(cards: Sequence[Card], rule: BusyRule) -> list[dict[str, Any]]:
    facts = DeviceFacts(cards, rule)
    return [device for card in cards for device in facts.of(card)]
