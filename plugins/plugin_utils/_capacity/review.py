"""A capacity plan for people: the inventory file, and the summary of a run."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from pathlib import Path
from typing import Mapping, Sequence

from ...module_utils._core.mig.layout import parse_layout
from ...module_utils._core.mig.planner import Plan
from ...module_utils._core.mig.steps import CREATE_INSTANCE, ENABLE
from .._fleet_reading import Reading
from .._inventory_file import MOST_NAMES, comment, flow, layout_inventory, some
from .planning import UNPROVEN, FleetPlan

GROUP = "gpu_capacity"


def absence(left_out: Sequence[Reading]) -> list[str]:
    """Name the hosts that take no part. One cause is given, since they mostly share it."""
    if not left_out:
        return []
    first = left_out[0]
    names = some([found.host for found in left_out])
    return [f"Left out of the plan, as unreachable or broken: {names}. {first.host}: {first.summary}"]


def caveats(plan: FleetPlan, readings: Sequence[Reading]) -> list[str]:
    """What a reviewer must know beside the changes."""
    lines = [] if plan.is_proven else [UNPROVEN]
    drifting = [found.host for found in readings if found.mig_plan.get("disruptive")]
    if drifting:
        lines.append(
            f"The plan counts on {some(drifting)} as they are now, which is not their layout in inventory. "
            "Applying that layout may break the demand."
        )
    if plan.layouts:
        lines.append("To keep the result, add these entries to each host's `mig_layout`. A later apply may undo it.")
    return lines


def inventory_text(plan: FleetPlan, demand: Mapping[str, int], notes: Sequence[str] = ()) -> str:
    entries: dict[str, list[str]] = {host: [] for host in plan.layouts}
    for host, layout in plan.layouts.items():
        parse_layout(layout)  # Names come from the host, and text in an inventory is trusted as a template.
        for entry, change in zip(layout, plan.changes[host]):
            note = comment(f"GPU {change.before.index}: {in_words(change)}")
            entries[host] += [f"- gpus: {json.dumps(entry['gpus'])} {note}", "  instances:"]
            entries[host] += [f"    - {flow(item)}" for item in entry["instances"]]
    return layout_inventory("capacity", GROUP, (f"Demand: {flow(demand)}", totals(plan), *notes), entries)


def totals(plan: FleetPlan) -> str:
    if not plan.layouts:
        return "The fleet meets the demand as it is."
    changes = [change for changes in plan.changes.values() for change in changes]
    actions = Counter(step.action for change in changes for step in change.steps)
    return (
        f"Hosts to change: {len(plan.layouts)}. GPUs: {len(changes)}, of which {actions[ENABLE]} whole. "
        f"Instances destroyed: {plan.destroyed}, created: {actions[CREATE_INSTANCE]}."
    )


def summary(plan: FleetPlan, path: Path, notes: Sequence[str], check_mode: bool) -> list[str]:
    lines = [totals(plan)]
    for host, changes in list(plan.changes.items())[:MOST_NAMES]:
        lines += [f"  {host} GPU {change.before.index}: {in_words(change)}" for change in changes]
    if len(plan.changes) > MOST_NAMES:
        lines.append(f"  and {len(plan.changes) - MOST_NAMES} more hosts")
    lines += notes
    if check_mode:
        lines.append(f"Check mode: {path} was not written.")
    elif plan.layouts:
        command = f"ansible-playbook slicewise.gpu.apply -i INVENTORY -i {shlex.quote(str(path))} -e gpu_hosts={GROUP}"
        lines += [f"Review {path}, then run:", f"  {command}"]
    else:
        lines.append(f"{path} lists no host.")
    return lines


def in_words(change: Plan) -> str:
    before, after = ({part.place: part for part in gpu.instances} for gpu in (change.before, change.after))
    affected = {
        "destroy": [part for place, part in before.items() if place not in after],
        "refill": [part for place, part in after.items() if before.get(place, part).compute != part.compute],
        "create": [part for place, part in after.items() if place not in before],
    }
    phrases = [f"{verb} {', '.join(part.label for part in parts)}" for verb, parts in affected.items() if parts]
    return "; ".join(phrases if change.before.enabled else ["turn MIG on", *phrases])
