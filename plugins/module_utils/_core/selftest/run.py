"""What the module gpu_selftest does: record the GPU, run the trials, and put it back whatever they did."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Mapping

from ..base.errors import Busy, DriverError, GpuError, host_fault
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import mark
from ..holders.rule import BusyRule
from ..mig import original
from ..mig.followers import following
from ..nvidia.driver import Driver
from ..nvidia.nvml import session
from ..run import history, interrupted
from ..run.parts import Parts
from ..run.runs import Run
from ..run.supervision import Announce, supervised
from . import modes, settings, slices
from .gpu_under_test import GpuUnderTest, TimedNvml, require_idle
from .results import Results, report, shareable
from .role_plan import chosen, driver_version, observations, plan_role, state_to_return_to

_UNDER_MIG = {
    "profiles": slices.try_profiles,
    "compute_positions": slices.try_compute_positions,
    "media_profiles": slices.try_media_profiles,
    "mig_uuids": slices.try_uuids,
    "compute_mode_under_mig": settings.try_compute_mode,
    "power_limit_under_mig": settings.try_power_limit,
    "persistence_under_mig": settings.try_persistence,
    "layout_changes": slices.try_layouts,
}


def selftest(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    if options["state"] == "planned" or check_mode:
        return plan_role(options)
    run = Run.of(options)
    return supervised(partial(_test, options, run), options, run, check_mode)


def _test(options: Mapping[str, Any], run: Run, announce: Announce) -> dict[str, Any]:
    rule, excluded = BusyRule.of(options, run), Exclusion.of(options)
    with session():
        nvml = TimedNvml()
        gpu = require_idle(chosen(options["gpu"], mark(Driver(nvml).snapshot(excluded), rule), excluded))
        address, (parts, is_interrupted) = gpu.pci_address, state_to_return_to(nvml, gpu, rule, run, excluded)
        tested = GpuUnderTest(nvml, gpu.index, rule, announce, run, excluded)
        # A claim from before the test cannot mean a slice that the test has made.
        back = GpuUnderTest(nvml, gpu.index, BusyRule.of(options, run, rule.known or ()), announce, run, excluded)
        results, problems = observations(nvml), []
        run.note_holders("mig", rule.known)
        # The history gets no GPU, since a selftest leaves nothing to undo. `interrupted` has what to restore.
        with history.recording(run, {}, dict):
            interrupted.store(run, {address: original.entry_for(run, gpu, tested.settings())})
            with following([gpu], run, excluded) as warnings:
                try:
                    if is_interrupted:
                        tested.put_back(parts)
                        gpu = tested.read()
                    problems += _trials(tested, results)
                    gpu = replace(gpu, profiles=tested.read().profiles)
                except GpuError as error:
                    problems.append(error)
                finally:
                    left = _put_back(run, back, address, parts)
            results.skip_rest("The selftest ended before it.")
            shared = report(gpu, driver_version(nvml), results, nvml.seconds)
            return {**_outcome(results, problems, left, shared), "warnings": warnings}


def _put_back(run: Run, tested: GpuUnderTest, address: str, parts: Parts) -> list[str]:
    """Return what is left to do."""
    try:
        tested.put_back(parts)
    except GpuError as error:
        return [error.cause]
    interrupted.store(run, {address: None})
    return []


def _trials(tested: GpuUnderTest, results: Results) -> list[GpuError]:
    """Run the trials, and return the error that ended them. After one, only the undoing is asked of the driver."""
    name = "mode_changes"
    try:
        if not modes.try_modes(tested, results):
            results.skip_rest(modes.NO_RESET)
            return []
        for name in _UNDER_MIG:
            _UNDER_MIG[name](tested, results)
    except Busy as error:
        return [error]
    except (GpuError, OSError) as error:
        results.note(name, shareable(str(error)), as_simulated=False, is_harmful=True)
        return [host_fault(error)]
    return []


def _outcome(results: Results, problems: list[GpuError], left: list[str], shared: dict[str, Any]) -> dict[str, Any]:
    if not (problems or left or results.failures):
        return {"changed": True, "report": shared}
    # An executor's aftermath speaks of the host as its own step found it, which here is the middle of a trial.
    causes = [problem.cause for problem in problems]
    if results.failures and not causes:
        causes = [f"The collection would go wrong on this GPU. {' '.join(results.failures)}"]
    if left:
        causes.append(f"The GPU is not yet as it was before the selftest. `apply` puts it back. The cause: {left[0]}")
    kind = Busy if problems and isinstance(problems[0], Busy) and not left else DriverError
    outcome = "" if left else "The GPU is as it was found."
    raise kind(" ".join(causes), outcome, changed=True, undone=not left, left=left, report=shared)
