"""Join what a run has found to the file of earlier runs."""

from __future__ import annotations

import re
from typing import Collection, Mapping

from .clusters import Readings
from .earlier import Earlier
from .fleet import Fleet
from .sources import is_adopted, is_top_group, variables_in
from .text import group_lines, groups, remark_lines


def update(
    fleet: Fleet, earlier: Earlier, read: Readings, inventory: Mapping[str, Collection[str]]
) -> tuple[str, dict[str, list[str]]]:
    """Return the file's text and the groups written. `inventory` is the groups of this run."""
    known = set(inventory["all"])
    doubtful = {host for hosts in fleet.obstacles.values() for host in hosts}
    for name, host in earlier.open.hosts.items():
        group = next((one.name for one in host.get_groups() if is_adopted(one) and not is_top_group(one.name)), None)
        if group and (name not in read or name in doubtful or not fleet.hardware.get(name)):
            given = read.get(name, {}).get("given", ())
            entry = {key: value for key, value in variables_in(earlier.open, name).items() if key not in given}
            fleet.variables[name] = entry
            fleet.hardware[name] = re.sub(r"^adopted_?|_layout\d+$", "", group)
    sound = set(read) - doubtful
    for name, group in earlier.open.groups.items():
        if not is_adopted(group) and name not in ("all", "ungrouped"):
            unread = [host.name for host in group.hosts if host.name not in sound or name not in fleet.groups]
            fleet.groups[name] = list({*fleet.groups.get(name, ()), *unread})
    for name in set(fleet.groups).intersection(earlier.kept.groups):
        fleet.groups[name] = [host for host in fleet.groups[name] if host not in earlier.kept.hosts]

    if gone := [name for name in {**earlier.kept.hosts, **earlier.open.hosts} if name not in known]:
        fleet.notes["The file has it, and your inventory does not. If it is gone, take it out of the file."] = gone
    if any(map(is_top_group, set(inventory) - set(earlier.kept.groups))) and fleet.variables:
        fleet.notes["Your inventory has adopted hosts already. Use this file beside theirs."] = list(fleet.variables)
    taken = {*inventory, *earlier.kept.groups}
    is_needed = fleet.variables or any(fleet.groups.values()) or not earlier.kept.hosts
    lines = group_lines(fleet, taken) if is_needed else []
    return earlier.with_groups(lines, remark_lines(fleet)), groups(fleet, taken)
