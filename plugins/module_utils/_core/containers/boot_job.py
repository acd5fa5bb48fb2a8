"""The boot job that writes the CDI spec."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.records import Record, host_lock
from ..nvidia.devices import healthy_gpus, live_devices, parents
from ..nvidia.driver import require_gpus
from ..run.boot_job import log, wait_for
from .cdi import plan_cdi
from .named_spec import plan_named_spec
from .nvidia_specs import renew, withdraw_dead_gpus

RECORD = Record("boot/containers", version=1)


def _probe() -> None:
    require_gpus()
    live_devices(healthy_gpus()[0])


def main(_stored: Mapping[str, Any]) -> None:
    wait_for(_probe)
    with host_lock():
        gpus, has_dead_gpu = healthy_gpus()
        if has_dead_gpu:
            log("A GPU does not answer, and has no name in the CDI specs.")
            withdraw_dead_gpus()
        for warning in renew():
            log(warning)
        usual, named = plan_cdi(live_devices(gpus), parents(gpus)), plan_named_spec(live_devices(gpus))
        try:
            usual.carry_out()
        finally:
            named.carry_out()
    log("; ".join(usual.actions + named.actions) or "The CDI spec is current.")
