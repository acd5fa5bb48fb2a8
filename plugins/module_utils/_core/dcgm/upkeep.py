"""What role `dcgm` keeps up on a host: groups, health watches and the exporter.

Groups and watches live in the host engine's memory, so a record lets a boot or a repartition bring them back.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Mapping

from ..base.errors import DriverError, GpuError
from ..base.records import host_lock
from ..base.systemd import is_stopped
from ..gpus.exclusion import Exclusion
from ..nvidia.driver import read_gpus
from ..run import followers
from ..run.interrupted import left_stopped
from ..run.plans import follower_plan
from . import exporter
from .boot import UNIT as BOOT_UNIT
from .dcgmi import ENGINE_UNIT
from .engine import EngineUpkeep, parse_groups
from .exporter import Exporter

EXPORTER_SECONDS = 120


class Upkeep(EngineUpkeep):
    def keep_exporter(self, service: Exporter, timeout: int, reason: str | None = None) -> None:
        """Restart the exporter if there is a `reason`, or if its scrape is wrong."""
        unmeasured: list[str] = []
        if reason is None:
            try:
                unmeasured = service.inspect(self.gpus)
            except DriverError as error:
                reason = str(error)
        if reason is not None:
            self.actions.append(f"restart the exporter ({reason})")
            if not self.check_mode:
                unmeasured = service.restart(self.gpus, timeout)
        if unmeasured:
            self.warnings.append(
                f"The exporter has no utilisation for {', '.join(unmeasured)}. Under MIG that takes a compute "
                "instance, and DCGM's profiling fields: see `profiling_fields` of the module dcgm_info."
            )

    def result(self) -> dict[str, Any]:
        return {
            "changed": bool(self.actions),
            "actions": self.actions,
            "warnings": self.warnings,
            "diff": {"prepared": "".join(f"{action}\n" for action in self.actions)},
        }


def plan(excluded: Exclusion) -> dict[str, Any]:
    return follower_plan(lambda: refresh(0, excluded, check_mode=True), absent=not BOOT_UNIT.record.path.exists())


def refresh(timeout: int, excluded: Exclusion, check_mode: bool) -> dict[str, Any]:
    """Carry out `dcgm_refresh` and return its result. A unit that somebody has stopped stays stopped."""
    record = BOOT_UNIT.record.read()
    if record is None:
        return {"changed": False, "actions": [], "managed": False}
    with nullcontext() if check_mode else host_lock():
        return {**_refresh(record, timeout, excluded, check_mode).result(), "managed": True}


def renew(excluded: Exclusion) -> list[str]:
    """Follow a change of the devices, under the host's lock. While a run has DCGM stopped, that waits for its start."""
    record = BOOT_UNIT.record.read()
    if record is None:
        followers.mark_current(followers.DCGM)
        return []
    return (
        [] if ENGINE_UNIT in left_stopped() else _refresh(record, EXPORTER_SECONDS, excluded, check_mode=False).warnings
    )


def _refresh(record: Mapping[str, Any], timeout: int, excluded: Exclusion, check_mode: bool) -> Upkeep:
    upkeep = Upkeep(read_gpus(excluded), check_mode)
    try:
        if is_stopped(ENGINE_UNIT):
            upkeep.warnings.append(f"{ENGINE_UNIT} is stopped, and is left so. Role dcgm starts it.")
        else:
            upkeep.keep_engine(parse_groups(record["groups"]))
            if record["exporter"] and is_stopped(exporter.UNIT):
                upkeep.warnings.append(f"{exporter.UNIT} is stopped, and is left so. Role dcgm starts it.")
            elif record["exporter"]:
                upkeep.keep_exporter(Exporter(record["exporter"]["address"], record["exporter"]["port"]), timeout)
    except GpuError as error:
        error.details.setdefault("changed", bool(upkeep.actions) and not check_mode)
        raise
    if not check_mode and ENGINE_UNIT not in left_stopped():
        followers.mark_current(followers.DCGM)
    return upkeep
