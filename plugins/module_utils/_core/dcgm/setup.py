"""The two steps of the role `dcgm` that run on the host: before its packages are installed, and after."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, Mapping

from ..base.records import host_lock
from ..base.systemd import is_stopped
from ..gpus.exclusion import Exclusion
from ..nvidia.driver import read_gpus
from . import exporter
from .boot import UNIT as BOOT_UNIT
from .dcgmi import ENGINE_UNIT
from .devices import required
from .engine import parse_groups
from .exporter import Exporter
from .packages import install_info
from .upkeep import Upkeep


def set_state(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the result of `dcgm_setup`."""
    return install_info(options) if options["state"] == "checked" else _configure(options, check_mode)


def _configure(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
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
