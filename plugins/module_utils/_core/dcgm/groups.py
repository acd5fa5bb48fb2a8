"""DCGM groups by name. DCGM itself lets names repeat, and knows a group only by an id from a counter."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.errors import DriverError, Invalid
from ..base.records import host_lock
from ..base.values import clean, shown
from ..gpus.exclusion import Exclusion
from ..gpus.selection import Selection, parse_selection
from ..nvidia.driver import read_gpus
from ..nvidia.model import Gpu
from . import output
from .dcgmi import entity_list, is_on_gpu, read, read_entities, write
from .devices import Device, find_devices, no_such_devices, parse_device_names, required, whole
from .output import Entity, Group

MAX_NAME_BYTES = 255
_BUILT_IN = ("DCGM_ALL_SUPPORTED_GPUS", "DCGM_ALL_SUPPORTED_NVSWITCHES")


@dataclass(frozen=True)
class Request:
    name: str
    gpus: Selection
    devices: list[str] | None

    def members(self, gpus: Sequence[Gpu], warnings: list[str] | None = None) -> list[Device]:
        """Find the members. One that is absent is an error, or with `warnings` is noted there and left out."""
        selected = self.gpus.pick(gpus, optional=warnings is not None)
        if self.devices is None:
            return [whole(gpu) for gpu in selected]
        found, absent = find_devices(selected, self.devices)
        if absent:
            problem = f"DCGM group {shown(self.name)}: {no_such_devices(selected, absent)}"
            if warnings is None:
                raise Invalid(f"{problem} Correct `devices`.")
            warnings.append(f"{problem} The group goes without it.")
        return found


@dataclass(frozen=True)
class Change:
    """What turns the groups of one name into a single group of `members`, or into none."""

    name: str
    found: list[Group]
    members: list[Entity] | None

    @property
    def kept(self) -> Group | None:
        return self.found[0] if self.found and self.members is not None else None

    @property
    def removed(self) -> list[Group]:
        return [group for group in self.found if group != self.kept]

    @property
    def additions(self) -> list[Entity]:
        return [entity for entity in self.members or () if not self.kept or entity not in self.kept.members]

    @property
    def removals(self) -> list[Entity]:
        """Switches and CPUs cannot be named in a request, so they stay."""
        held = self.kept.members if self.kept else ()
        return [entity for entity in held if is_on_gpu(entity) and entity not in (self.members or ())]

    @property
    def actions(self) -> list[str]:
        actions = [f"create group {self.name}"] if self.members is not None and not self.kept else []
        if self.removals:
            actions.append(f"remove {_labels(self.removals)} from group {self.name}")
        if self.additions:
            actions.append(f"add {_labels(self.additions)} to group {self.name}")
        return actions + [f"delete group {self.name} (id {group.id})" for group in self.removed]


def parse_request(name: Any, gpus: Any = None, devices: Any = None) -> Request:
    text = "" if name is None else clean(name)
    if not text or not text.isprintable() or text.startswith("-") or len(text.encode()) > MAX_NAME_BYTES:
        raise Invalid(
            f"A group's name must be one line of 1 to {MAX_NAME_BYTES} bytes that does not start with a dash, "
            f"not {shown(name)}."
        )
    if text in _BUILT_IN:
        raise Invalid(f"{text} is DCGM's own group and cannot be changed. Choose another name.")
    selection = parse_selection("all" if gpus is None else gpus)
    return Request(text, selection, None if devices is None else parse_device_names(devices))


def read_groups() -> list[Group]:
    return sorted(read(output.parse_groups, "group", "-l"), key=lambda group: group.id)


def plan(name: str, members: list[Entity] | None, groups: Sequence[Group]) -> Change:
    return Change(name, [group for group in groups if group.name == name], members)


def carry_out(change: Change) -> Group | None:
    """Make the change, and return the group as DCGM then reports it."""
    if not change.actions:
        return change.kept
    try:
        if change.members is not None:
            _set_members(change)
    except DriverError:
        with suppress(DriverError):
            _undo(change)
        raise
    complaints = [complaint for group in change.removed for complaint in write("group", "-d", str(group.id))]
    remaining = plan(change.name, change.members, read_groups())
    if remaining.actions:
        unmet = f"DCGM reported success and did not {'; '.join(remaining.actions)}."
        raise DriverError(" ".join(complaints) or unmet, changed=True)
    return remaining.kept


def set_state(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Carry out `dcgm_group` and return its result."""
    request = parse_request(options["name"], options["gpus"], options["devices"])
    with nullcontext() if check_mode else host_lock():
        devices: list[Device] = []
        members = None
        if options["state"] == "present":
            devices = request.members(required(read_gpus(Exclusion.of(options))))
            entities = read_entities()
            members = [device.entity(entities) for device in devices]
        change = plan(request.name, members, read_groups())
        group = change.kept if check_mode else carry_out(change)
    after = [] if members is None else [[*(change.kept.members if change.kept else ()), *change.additions]]
    return {
        "changed": bool(change.actions),
        "actions": change.actions,
        "id": group.id if group else None,
        "members": [
            {"entity": entity.label, "selector": device.selector, "uuid": device.uuid, "profile": device.profile}
            for device, entity in zip(devices, members or ())
        ],
        "diff": {
            "before": _listing(request.name, [group.members for group in change.found]),
            "after": _listing(request.name, [set(group).difference(change.removals) for group in after]),
        },
    }


def _set_members(change: Change) -> None:
    group_id = change.kept.id if change.kept else read(output.parse_new_group_id, "group", "-c", change.name)
    for flag, entities in (("-r", change.removals), ("-a", change.additions)):
        complaints = write("group", "-g", str(group_id), flag, entity_list(entities)) if entities else []
        if complaints:
            members = {entity for group in read_groups() if group.id == group_id for entity in group.members}
            if any((entity in members) != (flag == "-a") for entity in entities):
                raise DriverError(complaints[0])


def _undo(change: Change) -> None:
    """A failed `group -a` leaves the group, and the members before the bad one."""
    former = [entity for entity in change.kept.members if is_on_gpu(entity)] if change.kept else None
    back = plan(change.name, former, read_groups())
    if former is None:
        carry_out(back)
    else:
        _set_members(back)


def _labels(entities: Sequence[Entity]) -> str:
    return ", ".join(entity.label for entity in entities)


def _listing(name: str, groups: Sequence[Any]) -> str:
    return "".join(f"{name}:\n" + "".join(f"  {entity.label}\n" for entity in sorted(group)) for group in groups)
