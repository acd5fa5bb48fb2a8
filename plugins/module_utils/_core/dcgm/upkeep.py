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
from ..run.plans import follower_plan
from ..run.services import left_stopped
from . import exporter
from .boot import UNIT as BOOT_UNIT
from .dcgmi import ENGINE_UNIT
from .devices import required
from .engine import EngineUpkeep, parse_groups
from .exporter import Exporter

EXPORTER_SECONDS = 120


class Upkeep(EngineUpkeep):
    def keep_exporter(self, service: Exporter, timeout: int, reason: str | None = None) -> None:
        """Restart the exporter if there is a `reason`, or if its scrape is wrong."""
        blind: list[str] = []
        if reason is None:
            try:
                blind = service.inspect(self.gpus)
            except DriverError as error:
                reason = str(error)
        if reason is not None:
            self.actions.append(f"restart the exporter ({reason})")
            if not self.check_mode:
                blind = service.restart(self.gpus, timeout)
        if blind:
            self.warnings.append(
                f"The exporter has no utilisation for {', '.join(blind)}. Under MIG that takes a compute instance, "
                "and DCGM's profiling fields: see `profiling_fields` of the module dcgm_info."
            )

    def result(self) -> dict[str, Any]:
        return {
            "changed": bool(self.actions),
            "actions": self.actions,
            "warnings": self.warnings,
            "diff": {"prepared": "".join(f"{action}\n" for action in self.actions)},
        }


def set_up(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Carry out `dcgm_setup` and return its result."""
    requests, service, excluded = parse_groups(options["groups"]), Exporter.of(options), Exclusion.of(options)
    record: dict[str, Any] = {
        "groups": [
            {"name": request.name, "gpus": list(request.gpus.names or ["all"]), "devices": request.devices}
            for request in requests
        ],
        "exporter": service and {"address": service.address, "port": service.port, "files": exporter.files_digest()},
    }
    with nullcontext() if check_mode else host_lock():
        upkeep = Upkeep(required(read_gpus(excluded)), check_mode)
        former = BOOT_UNIT.record.read() or {"groups": [], "exporter": None}
        names = {request.name for request in requests}
        if check_mode and is_stopped(ENGINE_UNIT):
            upkeep.actions.append("set the groups and health watches")
        else:
            upkeep.keep_engine(requests, [entry["name"] for entry in former["groups"] if entry["name"] not in names])
        if service:
            if not check_mode:
                exporter.load_unit_file(options["allow_daemon_reload"])
            is_current = former["exporter"] == record["exporter"]
            upkeep.keep_exporter(service, options["timeout"], None if is_current else "Its settings are new.")
        boot = BOOT_UNIT.converge(record, options["shipped"], excluded.names, check_mode)
    upkeep.actions += [f"write {path}" for path in boot["files"]]
    upkeep.warnings += boot.get("warnings", [])
    return upkeep.result()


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
