"""The boot job: give a new host engine the recorded groups and the health watches."""

from __future__ import annotations

from typing import Any

from ..base.records import Record, host_lock
from ..base.systemd import is_stopped
from ..nvidia.driver import Driver, require_gpus
from ..nvidia.nvml import session
from ..run.boot_job import log, wait_for
from .dcgmi import ENGINE_UNIT
from .engine import EngineUpkeep, parse_groups

RECORD = Record("boot/dcgm", version=1)


def main(record: dict[str, Any]) -> None:
    if is_stopped(ENGINE_UNIT):
        log(f"{ENGINE_UNIT} is not running: nothing to restore.")
        return
    wait_for(require_gpus)
    with host_lock():
        with session() as nvml:
            upkeep = EngineUpkeep(Driver(nvml).readable(), check_mode=False)
        upkeep.keep_engine(parse_groups(record["groups"]))
    for line in upkeep.actions + upkeep.warnings:
        log(line)
