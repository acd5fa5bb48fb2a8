"""The one module run that a converged host costs."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..base.errors import GpuError
from ..gpus.exclusion import Exclusion
from ..nvidia.driver import Driver
from ..nvidia.nvml import optional_session
from ..run import interrupted
from ..run.plans import error_result
from ..run.runs import Run
from .losses import find_losses
from .role_plan import plan_role


def plan_host(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the result of `mig_plan`, which carries the plan of the settings where the host has any."""
    result = plan_role(options)
    if options["settings"] is None:
        return result
    return {**result, "settings_plan": plan_settings(options, options["settings"], result.get("coming_gpus", ()))}


def plan_settings(
    options: Mapping[str, Any], wanted: Mapping[str, Any], coming_gpus: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """Return the result of `gpu_settings_plan`, with what a reboot or a killed run has taken from any GPU."""
    from ..settings import role_plan  # A host compiles what it imports.

    run, excluded = Run.of(options), Exclusion.of(options)
    result = role_plan.plan_role(wanted, coming_gpus, run, excluded)
    if not interrupted.gpus():
        return result
    try:
        with optional_session() as nvml:
            lost = find_losses(nvml, Driver(nvml).snapshot(excluded) if nvml else [], run, excluded)
    except GpuError as error:
        return error_result(error)
    return {**result, "lost": lost.in_words()}
