"""What the module gpu_settings does: check the whole host, write, read back and store."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from typing import Any, Callable, Mapping

from .. import runs
from ..holders.rule import BusyRule
from ..mig.layout import describe_layout
from ..mig.nvml import optional_session
from ..supervision import supervised
from .boot import UNIT, boot_content
from .executor import written
from .survey import busy_error, holders_in_the_way, read_plan


def apply_settings(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    result = supervised(partial(_converge, options, check_mode), options, check_mode)
    if not check_mode and not result["reboot_required"]:
        runs.settle()
    return result


def _converge(options: Mapping[str, Any], check_mode: bool, announce: Callable[[str], None]) -> dict[str, Any]:
    planned = options["planned"] or {}
    with optional_session() as nvml:
        gpus, plan = read_plan(nvml, options["settings"], planned.get("mig_modes") if check_mode else None)
        rule = BusyRule(options["protect"], options["services"])
        if holders := holders_in_the_way(gpus, plan, rule, reboots=False):
            raise busy_error(plan, holders, reboots=False)

        writes = [] if check_mode else plan.writes
        on_record = runs.writing_devices("settings", plan.previous(), None) if writes else nullcontext()
        stored: dict[str, Any] = {}
        with on_record, written(nvml, writes, announce) if nvml else nullcontext():
            if options["persist"] is not None:
                content = boot_content(gpus, plan) if options["persist"] else None
                stored = UNIT.converge(
                    planned["stored"] if runs.is_going_back() else content, options["shipped"], check_mode
                )
    return {
        "changed": bool(plan.writes or stored.get("changed")),
        "actions": [write.as_dict() for write in plan.writes],
        "diff": plan.diff() if plan.writes else {"before": "", "after": ""},
        "previous_settings": plan.previous(),
        "reboot_required": bool(plan.awaiting_reset),
        "mig_layout": describe_layout(gpus) if plan.awaiting_reset else None,
        "warnings": stored.get("warnings", []),
    }
