"""Bring a host to a layout: snapshot, plan, execute, report."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .. import runs
from ..holders.rule import BusyRule
from ..supervision import Announce, supervised
from . import driver
from .executor import execute
from .holders import amd_rule, refuse_if_busy
from .inventory import DeviceFacts
from .layout import parse_layout
from .model import Card
from .planner import make_plan
from .report import report


def partition(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `amd_partition`."""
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


def _devices(cards: Sequence[Card], rule: BusyRule) -> list[dict[str, Any]]:
    facts = DeviceFacts(cards, rule)
    return [device for card in cards for device in facts.of(card)]
