"""The groups and health watches that the host engine is to have."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

from ..base.errors import Invalid
from ..base.values import check_keys, shown
from ..nvidia.model import Gpu
from ..run.boot_job import wait_for
from . import groups, health
from .dcgmi import read_entities

MAX_GROUPS = 60  # DCGM has room for 64, of which two are its own and the exporter takes some.


@dataclass
class EngineUpkeep:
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
