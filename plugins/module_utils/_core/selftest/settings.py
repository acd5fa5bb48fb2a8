"""The trials of settings under MIG."""

from __future__ import annotations

from typing import Any

from ..errors import DriverError
from ..mig.goals import whole_slice
from ..mig.nvml import INVALID_ARGUMENT, NOT_SUPPORTED, NvmlError
from ..settings.model import COMPUTE_MODES, DEFAULT, PERSISTENCE, POWER_LIMIT, Settings
from .bench import Bench, by_size
from .findings import Findings, shareable

_STEP_WATTS = 10
_REFUSALS = (NOT_SUPPORTED, INVALID_ARGUMENT)


def lower_limit(now: Settings) -> float | None:
    """A power limit in the card's range and below the present one, if there is any."""
    if not (now.power_limit_w and now.power_range_w):
        return None
    lower = max(now.power_range_w[0], int(now.power_limit_w) - _STEP_WATTS)
    return lower if lower < now.power_limit_w else None


def try_power_limit(bench: Bench, findings: Findings) -> None:
    if "power_limit_under_mig" not in findings:
        _try_setting(bench, findings, "power_limit_under_mig", POWER_LIMIT, lower_limit(bench.settings()))


def try_persistence(bench: Bench, findings: Findings) -> None:
    now = bench.settings().persistence
    _try_setting(bench, findings, "persistence_under_mig", PERSISTENCE, None if now is None else not now)


def _try_setting(bench: Bench, findings: Findings, name: str, key: str, value: Any) -> None:
    if value is None:
        findings.skip(name, "The card has no other value that is safe to set.")
        return
    before = bench.settings().requested(key)
    with bench.probing(f"try {key}"):
        try:
            bench.set(key, value)
        except DriverError as error:
            findings.note(name, shareable(str(error)), as_simulated=False, is_harmful=True)
            return
    bench.set(key, before)
    findings.note(name, "It was set, read back and set back.")


def try_compute_mode(bench: Bench, findings: Findings) -> None:
    """The GPU itself is only asked for the mode that it has. The stricter one goes to a slice that is destroyed."""
    nvml, default, exclusive = bench.nvml, COMPUTE_MODES[DEFAULT], COMPUTE_MODES["exclusive_process"]

    def takes(device: Any, mode: int) -> bool:
        try:
            nvml.call("DeviceSetComputeMode", device, mode)
        except NvmlError as error:
            if error.code not in _REFUSALS:
                raise
            return False
        return True

    bench.hold_only(whole_slice(by_size(bench.read())[0]))
    with bench.probing("try the compute mode") as gpu:
        handle = bench.driver.handle(gpu.index)
        device = nvml.call("DeviceGetMigDeviceHandleByIndex", handle, gpu.instances[0].compute[0].device_index)
        whole = takes(handle, nvml.ask("DeviceGetComputeMode", handle, absent=_REFUSALS) or default)
        strict, plain = takes(device, exclusive), takes(device, default)
    bench.hold_only()
    verbs = {True: "takes", False: "refuses"}
    observed = (
        f"The GPU {verbs[whole]} it. A MIG device {verbs[plain]} the default and {verbs[strict]} exclusive_process."
    )
    # The kernel module refuses every mode, but the library need not pass on one that changes nothing.
    findings.note("compute_mode_under_mig", observed, not strict)
