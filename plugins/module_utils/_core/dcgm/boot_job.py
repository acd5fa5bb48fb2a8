"""The boot job: give a new host engine the recorded groups and the health watches."""

from __future__ import annotations

from typing import Any

from ..boot_job import log, wait_for
from ..mig.driver import read_gpus
from ..records import Record, host_lock
from .dcgmi import ENGINE_UNIT
from .engine import EngineUpkeep, parse_groups
from .systemd import is_stopped

RECORD = Record("boot/dcgm", version=1)


def main(record: dict[str, Any]) -> None:
    if is_stopped(ENGINE_UNIT):
        log(f"{ENGINE_UNIT} is not running: nothing to restore.")
        return
    with host_lock():
        upkeep = EngineUpkeep(wait_for(read_gpus), check_mode=False)
        upkeep.keep_engine(parse_groups(record["groups"]))
    for line in upkeep.actions + upkeep.warnings:
        log(line)
