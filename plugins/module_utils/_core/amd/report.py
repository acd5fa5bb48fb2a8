"""A plan as a module's result tells it."""

from __future__ import annotations

from typing import Any, Sequence

from .layout import as_layout
from .model import Card
from .planner import Plan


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
