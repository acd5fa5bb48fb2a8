"""The calls of NVML that read and write settings."""

from __future__ import annotations

from typing import Any

from ..nvidia.driver import Driver
from ..nvidia.model import Gpu
from ..nvidia.nvml import Nvml
from .model import COMPUTE_MODE, COMPUTE_MODES, ECC, PERSISTENCE, POWER_LIMIT, Settings, watts

_SETTERS = {
    PERSISTENCE: ("DeviceSetPersistenceMode", int),
    POWER_LIMIT: ("DeviceSetPowerManagementLimit", lambda limit: round(limit * 1000)),
    COMPUTE_MODE: ("DeviceSetComputeMode", COMPUTE_MODES.__getitem__),
    ECC: ("DeviceSetEccMode", int),
}
_MODE_NAMES = {number: name for name, number in COMPUTE_MODES.items()}


def read_settings(nvml: Nvml, gpu: Gpu) -> Settings:
    handle = Driver(nvml).handle(gpu.index)

    def ask(name: str) -> Any:
        return nvml.ask(f"DeviceGet{name}", handle)

    persistence, ecc = ask("PersistenceMode"), ask("EccMode")
    limit, default, limits = (ask(f"PowerManagement{name}") for name in ("Limit", "DefaultLimit", "LimitConstraints"))
    return Settings(
        gpu,
        persistence=None if persistence is None else bool(persistence),
        power_limit_w=limit and watts(limit),
        default_power_w=default and watts(default),
        power_range_w=limits and (watts(limits[0]), watts(limits[1])),
        # nvml.h has this call take only a MIG device while MIG is on.
        compute_mode=None if gpu.enabled else _MODE_NAMES.get(ask("ComputeMode")),
        ecc=ecc and bool(ecc[0]),
        ecc_pending=ecc and bool(ecc[1]),
    )


def write_setting(nvml: Nvml, gpu: Gpu, key: str, value: Any) -> None:
    """The handle is fetched each time: turning persistence off ends it on a GPU whose memory is a NUMA node."""
    call, encode = _SETTERS[key]
    nvml.call(call, Driver(nvml).handle(gpu.index), encode(value))
