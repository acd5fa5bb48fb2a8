"""What the module gpu_settings does: check the whole host, write, read back and store."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Mapping

from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..holders.rule import BusyRule
from ..nvidia.driver import Driver
from ..nvidia.nvml import Nvml, optional_session
from ..run import history, interrupted
from ..run.parts import GpuState
from ..run.runs import Run
from ..run.supervision import supervised
from .boot import UNIT, boot_content
from .driver import read_settings
from .executor import written
from .planner import SettingsPlan
from .role_plan import busy_error, covers, holders_in_the_way, read_plan, states_before


def apply_settings(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    run = Run.of(options)
    return supervised(partial(_converge, options, run, check_mode), options, run, check_mode)


def _converge(
    options: Mapping[str, Any], run: Run, check_mode: bool, announce: Callable[[str], None]
) -> dict[str, Any]:
    planned, excluded = options["planned"] or {}, Exclusion.of(options)
    is_override = bool(planned.get("is_override"))
    with optional_session() as nvml, ExitStack() as undone_on_failure:
        gpus, plan = read_plan(
            nvml, options["settings"], planned.get("mig_modes") if check_mode else None, is_override, run, excluded
        )
        rule = BusyRule.of(options, run)
        if holders := holders_in_the_way(gpus, plan, rule, reboots=False):
            raise busy_error(plan, holders, reboots=False)

        previous, stuck = plan.previous(), {}
        if nvml and not check_mode and (before := states_before(plan)):
            undone_on_failure.enter_context(history.recording(run, before, partial(_read_back, nvml, plan)))
            if run.is_undoing:
                stuck = _write_each(nvml, plan, announce)
                plan = replace(plan, found=[now for now in plan.found if now.gpu.index not in stuck])
            else:
                undone_on_failure.enter_context(written(nvml, plan.writes, announce))
        stored: dict[str, Any] = {
            "warnings": _boot_warnings(plan) if options["persist"] is None and not run.is_rollout else []
        }
        if options["persist"] is not None:
            content = boot_content(gpus, plan, UNIT.record.read() if is_override else None, run)
            content = planned["stored"] if run.is_reverting else content if options["persist"] else None
            stored = UNIT.converge(content, options["shipped"], excluded.names, check_mode)
        if not check_mode:
            interrupted.drop(run, covers(plan))
    return {
        "changed": bool(plan.writes or stored.get("changed")),
        "actions": [write.as_dict() for write in plan.writes],
        "diff": plan.diff() if plan.writes else {"before": "", "after": ""},
        "previous_settings": previous,
        "reboot_required": bool(plan.awaiting_reset),
        "warnings": stored.get("warnings", []),
        **({"skipped_gpus": list(stuck), "msg": " ".join(stuck.values())} if stuck else {}),
    }


def _read_back(nvml: Nvml, plan: SettingsPlan) -> dict[str, GpuState]:
    """A GPU that cannot be read is left out."""
    states = {}
    for before in plan.found:
        with suppress(GpuError):
            now = read_settings(nvml, Driver(nvml).identify(before.gpu.index))
            states[now.gpu.pci_address] = GpuState(index=now.gpu.index, model=now.gpu.name, parts=now.as_parts())
    return states


def _write_each(nvml: Nvml, plan: SettingsPlan, announce: Callable[[str], None]) -> dict[int, str]:
    """Return why each GPU that could not go back has not."""
    stuck = {}
    for index in dict.fromkeys(write.gpu.index for write in plan.writes):
        try:
            with written(nvml, [write for write in plan.writes if write.gpu.index == index], announce):
                pass
        except GpuError as error:
            stuck[index] = error.cause
    return stuck


def _boot_warnings(plan: SettingsPlan) -> list[str]:
    stored = (UNIT.record.read() or {}).get("settings", {}) if plan.writes else {}
    undone = [
        f"{write.key} on {write.gpu.label}"
        for write in plan.writes
        if stored.get(write.gpu.pci_address, {}).get(write.key) not in (None, plan.wanted[write.gpu.index][write.key])
    ]
    advice = "Set `persist: true`, or use the role gpu_settings."
    problem = f"The next boot undoes {', '.join(undone)}, since the boot unit has other values."
    return [f"{problem} {advice}"] if undone else []
