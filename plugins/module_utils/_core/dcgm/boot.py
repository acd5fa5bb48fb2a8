"""The boot job: give a new host engine the recorded groups and the health watches."""

from __future__ import annotations

from typing import Any

from ..boot import log, wait_for
from ..mig.driver import read_gpus
from ..records import host_lock
from .dcgmi import ENGINE_UNIT
from .exporter import is_stopped
from .upkeep import Upkeep, parse_groups


def main(record: dict[str, Any]) -> None:
    if is_stopped(ENGINE_UNIT):
        log(f"{ENGINE_UNIT} is not running: nothing to restore.")
        return
    with host_lock():
        upkeep = Upkeep(wait_for(read_gpus), check_mode=False)
        upkeep.keep_engine(parse_groups(record["groups"]))
    for line in upkeep.actions + upkeep.warnings:
        log(line)
