"""A GPU as a bar of cells, each as wide as its share of the card."""

from __future__ import annotations

from itertools import groupby
from typing import Callable, NamedTuple, Sequence

from ...module_utils._core.mig.fitting import span
from .._device_rows import state_of
from .._fleet_facts import Entry


class Cell(NamedTuple):
    state: str  # One of the page's legend.
    label: str
    width: float = 1
    name: str | None = None
    device: Entry | None = None
    room: Sequence[str] = ()  # The profiles that could be created here.
    in_service: str | None = None  # The state of an excluded cell, were its GPU not excluded.


def present_bar(gpu: Entry) -> list[Cell]:
    cells = _present_cells(gpu)
    if not gpu.get("excluded"):
        return cells
    return [
        cell._replace(state="excluded", in_service=cell.state) if cell.state in ("idle", "free") else cell
        for cell in cells
    ]


def _present_cells(gpu: Entry) -> list[Cell]:
    mig, devices = gpu["mig"], gpu["devices"]
    if devices is None:
        return [Cell("unknown", "could not be read")]
    if not mig["enabled"]:
        missing = (gpu.get("partition", {}).get("expected_devices") or 0) - len(devices)
        return [*map(_device_cell, devices), *[Cell("unknown", "missing")] * missing]
    by_uuid = {device["uuid"]: device for device in devices}
    room = [profile for profile in mig["profiles"] if profile["free"] != 0]
    return _mig_bar(mig, mig["instances"], room, lambda _instance, part: _device_cell(by_uuid[part["uuid"]]))


def wanted_bar(gpu: Entry) -> list[Cell]:
    mig, wanted = gpu["mig"], gpu["wanted"]
    if gpu["vendor"] == "amd":
        return [Cell("new", part["profile"]) for part in wanted["instances"] or ()] or [Cell("new", "whole GPU")]
    if wanted["instances"] is None or not mig["profiles"]:
        is_whole = wanted["mode"] == "whole"
        return [Cell("new", "whole GPU" if is_whole else "MIG on; the driver lists its slices only then")]
    present = set(map(_shape, mig["instances"] or ()))

    def cell(instance: Entry, part: Entry) -> Cell:
        return Cell("kept" if _shape(instance) in present else "new", part["profile"], name=instance["name"])

    cells = _mig_bar(mig, wanted["instances"], (), cell)
    return [Cell("unused", "", one.width) if one.state == "unusable" else one for one in cells]


def _shape(instance: Entry) -> tuple[object, ...]:
    return instance["profile"], instance["start"], *sorted(part["slices"] for part in instance["compute_instances"])


def _device_cell(device: Entry) -> Cell:
    return Cell(state_of(device), device["profile"] or "whole GPU", name=device.get("name"), device=device)


def _mig_bar(
    mig: Entry, instances: Sequence[Entry], room: Sequence[Entry], draw: Callable[[Entry, Entry], Cell]
) -> list[Cell]:
    """Draw instances at their positions. A gap is free where one of the profiles in `room` could be placed."""
    slices = {profile["name"]: profile["slices"] for profile in mig["profiles"]}
    cells: dict[int, list[Cell]] = {}
    taken = 0
    for instance in instances:
        taken |= span(instance["start"], instance["size"])
        unit = instance["size"] / slices[instance["profile"]]
        parts = instance["compute_instances"]
        drawn = [draw(instance, part)._replace(width=unit * part["slices"]) for part in parts]
        if rest := slices[instance["profile"]] - sum(part["slices"] for part in parts):
            drawn.append(Cell("empty", f"empty {instance['profile']}", unit * rest))
        cells[instance["start"]] = drawn

    places = [(profile["name"], span(start, profile["size"])) for profile in room for start in profile["starts"]]
    places = [(name, covered) for name, covered in places if not covered & taken]
    units = max(start + profile["size"] for profile in mig["profiles"] for start in profile["starts"])

    def use(unit: int) -> str:
        if taken >> unit & 1:
            return "taken"
        return "free" if any(covered >> unit & 1 for _name, covered in places) else "unusable"

    for state, group in groupby(range(units), key=use):
        run = list(group)
        if state == "free":
            names = dict.fromkeys(name for name, covered in places if covered & span(run[0], len(run)))
            cells[run[0]] = [Cell(state, "free", len(run), room=tuple(names))]
        elif state == "unusable":
            cells[run[0]] = [Cell(state, "unusable", len(run))]
    return [cell for start in sorted(cells) for cell in cells[start]]
