"""The boot job that writes the CDI spec."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..boot_job import log, wait_for
from ..mig.driver import Driver
from ..mig.model import Gpu
from ..mig.nvml import session
from ..records import Record, host_lock
from .cdi import plan_cdi
from .devices import live_devices, parents
from .named_spec import plan_named_spec

RECORD = Record("boot/containers", version=1)


def _read_gpus() -> Sequence[Gpu]:
    with session() as nvml:
        return Driver(nvml).snapshot()


def main(_stored: Mapping[str, Any]) -> None:
    wait_for(lambda: live_devices(_read_gpus()))
    with host_lock():
        gpus = _read_gpus()
        usual, named = plan_cdi(live_devices(gpus), parents(gpus)), plan_named_spec(live_devices(gpus))
        usual.carry_out()
        named.carry_out()
    log("; ".join(usual.actions + named.actions) or "The CDI spec is current.")
