"""An entry of `protect` that was meant for a device that a plan would take away."""

from __future__ import annotations

from typing import Sequence

from ..holders.nvidia import devices_of
from ..holders.protection import refuse_mistyped
from ..holders.rule import BusyRule
from .host_plan import HostPlan
from .planner import Plan


def refuse_mistyped_protection(rule: BusyRule, host: HostPlan, plans: Sequence[Plan]) -> None:
    if not rule.protections or not plans:
        return
    kept = [plan.after for plan in plans]
    staying = {(device.uuids, device.name) for device in devices_of(kept) if device.place}
    changing = [plan.before for plan in plans]
    removed = [device for device in devices_of(changing) if (device.uuids, device.name) not in staying]
    coming = {name.lower() for goal in host.goals.values() for name in goal.names or ()}
    refuse_mistyped([one for one in rule.protections if one.name not in coming], devices_of(host.gpus), removed)
