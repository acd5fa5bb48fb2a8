"""What role `dcgm` keeps up on a host: groups, health watches and the exporter.

Groups and watches live in the host engine's memory, so a record lets a boot or a repartition bring them back.
"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from ..boot import BootUnit, wait_for
from ..errors import DriverError, GpuError, Invalid
from ..mig.driver import read_gpus
from ..mig.model import Gpu
from ..records import host_lock
from ..values import check_keys, shown
from . import exporter, groups, health
from .dcgmi import ENGINE_UNIT, read_entities
from .devices import required
from .exporter import Exporter

MAX_GROUPS = 60  # DCGM has room for 64, of which two are its own and the exporter takes some.

BOOT_UNIT = BootUnit("dcgm", "Restore DCGM's groups and health watches", before=(), after=(ENGINE_UNIT,))


@dataclass
class Upkeep:
    gpus: Sequence[Gpu]
    check_mode: bool
    actions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def keep_engine(self, requests: Sequence[groups.Request], retired: Sequence[str] = ()) -> None:
        members = {request.name: request.members(self.gpus, self.warnings) for request in requests}

        def plan() -> list[groups.Change]:
            entities = read_entities()
            found = groups.read_groups()
            return [groups.plan(name, None, found) for name in retired] + [
                groups.plan(name, [device.entity(entities) for device in devices], found)
                for name, devices in members.items()
            ]

        # An engine that has just started takes a while to answer, and to see new slices.
        for change in plan() if self.check_mode else wait_for(plan):
            if not self.check_mode:
                groups.carry_out(change)
            self.actions += change.actions
        if health.read_health()["status"] == "unwatched":
            if not self.check_mode:
                health.watch_health()
            self.actions.append("set the health watches")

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


def parse_groups(entries: Sequence[Any]) -> list[groups.Request]:
    if len(entries) > MAX_GROUPS:
        raise Invalid(f"`dcgm_groups` has {len(entries)} entries, and DCGM has room for {MAX_GROUPS}.")
    requests: dict[str, groups.Request] = {}
    for entry in entries:
        given = check_keys(entry, ("name", "gpus", "devices"), "An entry of `dcgm_groups`")
        request = groups.parse_request(given.get("name"), given.get("gpus"), given.get("devices"))
        if requests.setdefault(request.name, request) is not request:
            raise Invalid(f"`dcgm_groups` has the name {shown(request.name)} twice. Keep one.")
    return list(requests.values())


def set_up(
    entries: Sequence[Any],
    service: Exporter | None,
    timeout: int,
    allow_daemon_reload: bool,
    shipped: Mapping[str, str],
    check_mode: bool,
) -> dict[str, Any]:
    """Carry out `dcgm_setup` and return its result."""
    requests = parse_groups(entries)
    record: dict[str, Any] = {
        "groups": [
            {"name": request.name, "gpus": list(request.gpus.names or ["all"]), "devices": request.devices}
            for request in requests
        ],
        "exporter": service and {"address": service.address, "port": service.port, "files": exporter.files_digest()},
    }
    with nullcontext() if check_mode else host_lock():
        upkeep = Upkeep(required(read_gpus()), check_mode)
        former = BOOT_UNIT.record.read() or {"groups": [], "exporter": None}
        names = {request.name for request in requests}
        if check_mode and exporter.is_stopped(ENGINE_UNIT):
            upkeep.actions.append("set the groups and health watches")
        else:
            upkeep.keep_engine(requests, [entry["name"] for entry in former["groups"] if entry["name"] not in names])
        if service:
            if not check_mode:
                exporter.load_unit_file(allow_daemon_reload)
            is_current = former["exporter"] == record["exporter"]
            upkeep.keep_exporter(service, timeout, None if is_current else "Its settings are new.")
        boot = BOOT_UNIT.converge(record, shipped, check_mode)
    upkeep.actions += [f"write {path}" for path in boot["files"]]
    upkeep.warnings += boot.get("warnings", [])
    return upkeep.result()


def refresh(timeout: int, check_mode: bool) -> dict[str, Any]:
    """Carry out `dcgm_refresh` and return its result. A unit that somebody has stopped stays stopped."""
    record = BOOT_UNIT.record.read()
    if record is None:
        return {"changed": False, "actions": [], "managed": False}
    with nullcontext() if check_mode else host_lock():
        upkeep = Upkeep(read_gpus(), check_mode)
        try:
            if exporter.is_stopped(ENGINE_UNIT):
                upkeep.warnings.append(f"{ENGINE_UNIT} is stopped, and is left so. Role dcgm starts it.")
            else:
                upkeep.keep_engine(parse_groups(record["groups"]))
                if record["exporter"] and exporter.is_stopped(exporter.UNIT):
                    upkeep.warnings.append(f"{exporter.UNIT} is stopped, and is left so. Role dcgm starts it.")
                elif record["exporter"]:
                    upkeep.keep_exporter(Exporter(record["exporter"]["address"], record["exporter"]["port"]), timeout)
        except GpuError as error:
            error.details.setdefault("changed", bool(upkeep.actions) and not check_mode)
            raise
    return {**upkeep.result(), "managed": True}
