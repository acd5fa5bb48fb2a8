"""The boot job that writes the CDI spec."""

from __future__ import annotations

from typing import Any, Mapping

from ..boot_job import log, wait_for
from ..mig.driver import Driver
from ..mig.nvml import session
from ..records import Record, host_lock
from .cdi import plan_cdi
from .devices import Device, live_devices

RECORD = Record("boot/containers", version=1)


def _read_devices() -> list[Device]:
    with session() as nvml:
        return live_devices(Driver(nvml).snapshot())


def main(_stored: Mapping[str, Any]) -> None:
    wait_for(_read_devices)
    with host_lock():
        change = plan_cdi(_read_devices())
        change.carry_out()
    log("; ".join(change.actions) or "The CDI spec is current.")
