"""A capacity plan for people: the inventory file, and the summary of a run."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from ansible.module_utils.common.yaml import yaml_dump

from ...module_utils._core.errors import Invalid
from ...module_utils._core.mig.layout import parse_layout
from ...module_utils._core.mig.planner import Plan
from ...module_utils._core.mig.steps import CREATE_INSTANCE, ENABLE
from .._fleet_reading import Reading
from .planning import UNPROVEN, FleetPlan

GROUP = "gpu_capacity"
MARK = "# Written by slicewise.gpu.capacity."

_MOST_NAMES = 20


def refuse_to_overwrite(path: Path, inventories: Iterable[str]) -> None:
    """The plan replaces an earlier plan and nothing else, and never takes effect before it is reviewed."""
    for source in (Path(source).resolve() for source in inventories):
        if source == path or source in path.parents:
            raise Invalid(
                f"{path} is part of this run's inventory, which capacity does not change. "
                "Set `gpu_capacity_file` to a path outside it."
            )
    try:
        is_foreign = path.exists() and not path.read_bytes().startswith(MARK.encode())
    except OSError as error:
        raise Invalid(f"Cannot replace {path}: {error.strerror}. Set `gpu_capacity_file` to a file's path.") from None
    if is_foreign:
        raise Invalid(f"{path} was not written by capacity. Move it away, or set `gpu_capacity_file` to another path.")


def absence(left_out: Sequence[Reading]) -> list[str]:
    """Name the hosts that take no part. One cause is given, since they mostly share it."""
    if not left_out:
        return []
    first = left_out[0]
    names = _some([found.host for found in left_out])
    return [f"Left out of the plan, as unreachable or broken: {names}. {first.host}: {first.summary}"]


def caveats(plan: FleetPlan, readings: Sequence[Reading]) -> list[str]:
    """What a reviewer must know beside the changes."""
    lines = [] if plan.is_proven else [UNPROVEN]
    drifting = [found.host for found in readings if found.mig_plan.get("disruptive") and found.host not in plan.layouts]
    if drifting:
        lines.append(
            f"The plan counts on {_some(drifting)} as they are now, which is not their layout in inventory. "
            "Applying that layout may break the demand."
        )
    if plan.layouts:
        lines.append("To keep these layouts, move them into inventory as `mig_layout`. A later apply may undo them.")
    return lines


def inventory_text(plan: FleetPlan, demand: Mapping[str, int], notes: Sequence[str] = ()) -> str:
    header = (f"Demand: {_flow(demand)}", totals(plan), *notes)
    lines = [MARK, *map(_comment, header), "---", f"{GROUP}:"]
    lines.append("  hosts:" if plan.layouts else "  hosts: {}")
    for host, layout in plan.layouts.items():
        parse_layout(layout)  # Names come from the host, and text in an inventory is trusted as a template.
        changes = {change.before.pci_address: change for change in plan.changes[host]}
        lines += [f"    {json.dumps(host, ensure_ascii=False)}:", "      mig_layout_override:"]
        for entry in layout:
            change = changes.get(entry["gpus"][0])
            note = "as it is" if change is None else f"GPU {change.before.index}: {_in_words(change)}"
            lines.append(f"        - gpus: {json.dumps(entry['gpus'])} {_comment(note)}")
            if change and entry["instances"]:
                lines += ["          instances:", *(f"            - {_flow(item)}" for item in entry["instances"])]
            else:
                lines += [f"          {key}: {_flow(entry[key])}" for key in entry if key != "gpus"]
    return "\n".join(lines) + "\n"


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
    for host, changes in list(plan.changes.items())[:_MOST_NAMES]:
        lines += [f"  {host} GPU {change.before.index}: {_in_words(change)}" for change in changes]
    if len(plan.changes) > _MOST_NAMES:
        lines.append(f"  and {len(plan.changes) - _MOST_NAMES} more hosts")
    lines += notes
    if check_mode:
        lines.append(f"Check mode: {path} was not written.")
    elif plan.layouts:
        command = f"ansible-playbook slicewise.gpu.apply -i INVENTORY -i {shlex.quote(str(path))} -e gpu_hosts={GROUP}"
        lines += [f"Review {path}, then run:", f"  {command}"]
    else:
        lines.append(f"{path} lists no host.")
    return lines


def _comment(text: str) -> str:
    """Text from a host must not end the line, or hold a character that YAML refuses."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _in_words(change: Plan) -> str:
    before, after = ({part.place: part for part in gpu.instances} for gpu in (change.before, change.after))
    affected = {
        "destroy": [part for place, part in before.items() if place not in after],
        "refill": [part for place, part in after.items() if before.get(place, part).compute != part.compute],
        "create": [part for place, part in after.items() if place not in before],
    }
    phrases = [f"{verb} {', '.join(part.label for part in parts)}" for verb, parts in affected.items() if parts]
    return "; ".join(phrases if change.before.enabled else ["turn MIG on", *phrases])


def _flow(value: Any) -> str:
    plain = json.loads(json.dumps([value]))  # The dumper does not know Ansible's own strings.
    return yaml_dump(plain, default_flow_style=True, sort_keys=False, width=2**20).strip()[1:-1]
