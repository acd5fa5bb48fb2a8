"""Bring a host to a layout: snapshot, plan, execute, report."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Mapping, Sequence

from ..records import host_lock
from . import driver
from .executor import execute
from .holders import Holders
from .inventory import DeviceFacts
from .layout import as_layout, parse_layout
from .model import Card
from .planner import Plan, make_plan


def partition(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `amd_partition`."""
    single = {"gpus": options["gpus"], "compute": options["compute"]}
    entries = parse_layout(options["layout"] if options["compute"] is None else single)
    holders = Holders(options["protect"], options["services"])
    with nullcontext() if check_mode else host_lock():
        cards = driver.snapshot()
        plan = make_plan(entries, cards)
        holders.refuse_if_busy(plan.switches)
        result = report(plan, cards)
        if check_mode:
            return {**result, "devices": _devices(plan.outcome(cards), holders)}
        execute(plan.switches)
        return {**result, "devices": _devices(driver.snapshot(), holders), "provisional": False}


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


def _devices(cards: Sequence[Card], holders: Holders) -> list[dict[str, Any]]:
    facts = DeviceFacts(holders.protected, holders.units)
    return [device for card in cards for device in facts.of(card)]
