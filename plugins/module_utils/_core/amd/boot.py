"""The unit that restores the compute modes at boot, and what is stored for it."""

from __future__ import annotations

from typing import Any, Collection, Mapping, Sequence

from ..base.errors import Invalid
from ..base.units import WORK_UNITS
from ..gpus.exclusion import Exclusion
from ..run import boot_records
from ..run.boot import BootUnit
from ..run.parts import AMD
from ..run.runs import Run
from . import driver
from .layout import parse_layout
from .model import EXPORTER_UNITS, Card
from .planner import make_plan

UNIT = BootUnit(
    name="amd",
    record=boot_records.AMD,
    description="Restore the compute modes of the AMD GPUs",
    before=(*WORK_UNITS, *EXPORTER_UNITS),
    needs_nvidia=False,
)


def boot_content(
    cards: Sequence[Card], covered: Collection[str], stored: Mapping[str, Any] | None, run: Run, excluded: Exclusion
) -> dict[str, Any] | None:
    """Record the live mode, never a wish, of the covered GPUs and of those that were recorded before."""
    recorded = stored["compute"] if stored else {}
    modes = {}
    for card in sorted(cards, key=lambda card: card.load_order):
        address = card.pci_address
        if card in excluded or not run.may_store(address, AMD):
            continue
        if card.partitionable and card.compute and not card.is_short:
            if address in covered or address in recorded:
                modes[address] = card.compute
        elif address in recorded and (card.partitionable or not card.has_driver):
            modes[address] = recorded[address]  # It is out of order now, and the next boot may bring it back.
    return {"gpus": [card.pci_address for card in cards], "compute": modes} if modes else None


def persist(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `amd_boot`."""
    run, excluded = Run.of(options), Exclusion.of(options)
    with run.changing_host(check_mode):
        content = _wanted(options["layout"], run, excluded, check_mode) if options["state"] == "present" else None
        return UNIT.converge(content, options["shipped"], excluded.names, check_mode)


def _wanted(layout: Any, run: Run, excluded: Exclusion, check_mode: bool) -> dict[str, Any] | None:
    entries = parse_layout(layout)
    cards, stored = driver.snapshot(), UNIT.record.read()
    excluded.refuse_lost_gpus(cards, UNIT.record, stored)
    plan = make_plan(entries, cards, excluded)
    if plan.switches and not check_mode:
        raise Invalid(f"Only a layout that is in force is stored. First switch {', '.join(map(str, plan.switches))}.")
    return boot_content(plan.outcome(cards), plan.modes, stored, run, excluded)
