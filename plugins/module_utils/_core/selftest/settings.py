"""The trials of settings under MIG."""

from __future__ import annotations

from typing import Any

from ..base.errors import DriverError
from ..mig.goals import whole_slice
from ..nvidia.nvml import INVALID_ARGUMENT, NOT_SUPPORTED, NvmlError
from ..settings.model import COMPUTE_MODES, DEFAULT, PERSISTENCE, POWER_LIMIT, Settings
from .gpu_under_test import GpuUnderTest, by_size
from .results import Results, shareable

_STEP_WATTS = 10
_REFUSALS = (NOT_SUPPORTED, INVALID_ARGUMENT)


def lower_limit(now: Settings) -> float | None:
    """A power limit in the card's range and below the present one, if there is any."""
    if not (now.power_limit_w and now.power_range_w):
        return None
    lower = max(now.power_range_w[0], int(now.power_limit_w) - _STEP_WATTS)
    return lower if lower < now.power_limit_w else None


def try_power_limit(tested: GpuUnderTest, results: Results) -> None:
    if "power_limit_under_mig" not in results:
        _try_setting(tested, results, "power_limit_under_mig", POWER_LIMIT, lower_limit(tested.settings()))


def try_persistence(tested: GpuUnderTest, results: Results) -> None:
    now = tested.settings().persistence
    _try_setting(tested, results, "persistence_under_mig", PERSISTENCE, None if now is None else not now)


def _try_setting(tested: GpuUnderTest, results: Results, name: str, key: str, value: Any) -> None:
    if value is None:
        results.skip(name, "The card has no other value that is safe to set.")
        return
    before = tested.settings().requested(key)
    with tested.probing(f"try {key}"):
        try:
            tested.set(key, value)
        except DriverError as error:
            results.note(name, shareable(str(error)), as_simulated=False, is_harmful=True)
            return
    tested.set(key, before)
    results.note(name, "It was set, read back and set back.")


def try_compute_mode(tested: GpuUnderTest, results: Results) -> None:
    """The GPU itself is only asked for the mode that it has. The stricter one goes to a slice that is destroyed."""
    nvml, default, exclusive = tested.nvml, COMPUTE_MODES[DEFAULT], COMPUTE_MODES["exclusive_process"]

    def takes(device: Any, mode: int) -> bool:
        try:
            nvml.call("DeviceSetComputeMode", device, mode)
        except NvmlError as error:
            if error.code not in _REFUSALS:
                raise
            return False
        return True

    tested.hold_only(whole_slice(by_size(tested.read())[0]))
    with tested.probing("try the compute mode") as gpu:
        handle = tested.driver.handle(gpu.index)
        device = nvml.call("DeviceGetMigDeviceHandleByIndex", handle, gpu.instances[0].compute[0].device_index)
        whole = takes(handle, nvml.ask("DeviceGetComputeMode", handle, absent=_REFUSALS) or default)
        strict, plain = takes(device, exclusive), takes(device, default)
    tested.hold_only()
    verbs = {True: "takes", False: "refuses"}
    observed = (
        f"The GPU {verbs[whole]} it. A MIG device {verbs[plain]} the default and {verbs[strict]} exclusive_process."
    )
    # The kernel module refuses every mode, but the library need not pass on one that changes nothing.
    results.note("compute_mode_under_mig", observed, not strict)
