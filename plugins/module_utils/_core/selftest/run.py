"""What the module gpu_selftest does: record the GPU, run the trials, and put it back whatever they did."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any, Mapping

from .. import runs
from ..errors import Busy, DriverError, GpuError, host_fault
from ..holders.rule import BusyRule
from ..mig.driver import Driver
from ..mig.holders import mark
from ..mig.layout import describe_layout
from ..mig.nvml import session
from ..settings.driver import read_settings
from ..supervision import Announce, supervised
from . import modes, settings, slices
from .bench import Bench, TimedNvml, require_idle
from .findings import Findings, report, shareable
from .original import put_back
from .survey import KEY, chosen, driver_version, observations, on_record, survey, testable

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
        return survey(options)
    try:
        return supervised(partial(_test, options), options, check_mode)
    except DriverError as error:
        # Only a selftest knows the way back. Any other run goes to the inventory.
        advice = re.sub(r"(?i)the next run (converges|will converge)", "run the selftest on this GPU again", str(error))
        raise DriverError(advice, **error.details) from None


def _test(options: Mapping[str, Any], announce: Announce) -> dict[str, Any]:
    is_wanted = options["state"] == "tested"
    if not is_wanted and KEY not in (runs.INTERRUPTED.read() or {}):
        return {"changed": False}
    rule = BusyRule(options["protect"], options["services"], runs.holders_before_change(KEY))
    with session():
        nvml = TimedNvml()
        gpus = mark(Driver(nvml).snapshot(), rule)
        gpu = chosen(options["gpu"], gpus)
        earlier = on_record(gpu)
        original = earlier or testable(require_idle(gpu), read_settings(nvml, gpu), rule)
        bench = Bench(nvml, gpu.index, rule, announce)
        # A claim from before the test cannot mean a slice that the test has made.
        back = Bench(nvml, gpu.index, BusyRule(options["protect"], options["services"], rule.known or ()), announce)
        findings, problems = observations(nvml), []
        try:
            # Under `mig` too, so that a plan or an apply after a kill knows the layout from before.
            with runs.writing_devices("mig", describe_layout(gpus), None), runs.writing_devices(
                KEY, original, rule.known
            ):
                try:
                    if earlier:
                        put_back(bench, original)
                        gpu = bench.read()
                    if is_wanted:
                        problems += _trials(bench, findings)
                        gpu = replace(gpu, profiles=bench.read().profiles)
                except GpuError as error:
                    problems.append(error)
                finally:
                    put_back(back, original)
            runs.INTERRUPTED.remove()
        except GpuError as error:
            problems.append(error)
        findings.skip_rest("The selftest ended before it.")
        shared = report(gpu, driver_version(nvml), findings, nvml.seconds)
    return _verdict(findings, problems, shared)


def _trials(bench: Bench, findings: Findings) -> list[GpuError]:
    """Return the error that ended them. After one, the driver is asked for nothing but the way back."""
    name = "mode_changes"
    try:
        if not modes.try_modes(bench, findings):
            findings.skip_rest(modes.NO_RESET)
            return []
        for name in _UNDER_MIG:
            _UNDER_MIG[name](bench, findings)
    except Busy as error:
        return [error]
    except (GpuError, OSError) as error:
        findings.note(name, shareable(str(error)), as_simulated=False, is_harmful=True)
        return [host_fault(error)]
    return []


def _verdict(findings: Findings, problems: list[GpuError], shared: dict[str, Any]) -> dict[str, Any]:
    if not problems and not findings.failures:
        return {"changed": True, "report": shared}
    left = problems[-1].details.get("left") if problems and runs.INTERRUPTED.path.exists() else None
    # An executor's aftermath speaks of the host as its own step found it, which here is the middle of a trial.
    causes = [problem.cause for problem in problems]
    causes = causes or [f"The collection would go wrong on this GPU. {' '.join(findings.failures)}"]
    kind = Busy if problems and isinstance(problems[0], Busy) and not left else DriverError
    outcome = "" if left else "The GPU is as it was found."
    raise kind(" ".join(causes), outcome, changed=True, undone=not left, left=left or [], report=shared)
