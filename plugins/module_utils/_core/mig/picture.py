"""A GPU's slices as one line, drawn to scale so that before and after line up."""

from __future__ import annotations

import math
from functools import reduce
from typing import Sequence

from ..nvidia.model import Gpu, Instance
from .planner import Plan


def diff(plans: Sequence[Plan]) -> dict[str, str]:
    lines = [_lines(plan) for plan in plans if plan.before != plan.after or plan.steps]
    has_busy = any(plan.before.all_holders for plan in plans if plan.steps)
    legend = "(* is busy)\n" if has_busy else ""
    return {
        "before": "".join(f"{before}\n" for before, _after in lines) + legend,
        "after": "".join(f"{after}\n" for _before, after in lines) + legend,
    }


def _lines(plan: Plan) -> tuple[str, str]:
    instances = plan.before.instances + plan.after.instances
    profiles = plan.after.profiles or plan.before.profiles
    # One column is the smallest step on this GPU's grid, and wide enough for every label.
    unit = reduce(math.gcd, (profile.size for profile in profiles), 0) or 1
    width = max((math.ceil((len(_label(part)) + 1) * unit / part.profile.size) for part in instances), default=0)
    width = max(width, len("free") + 1)
    after = _map(plan.after, unit, width)
    if plan.provisional and plan.after.enabled and not plan.before.enabled and not plan.after.instances:
        after = "MIG on; its slices can be planned only then"
    return f"{plan.before.label}: {_map(plan.before, unit, width)}", f"{plan.after.label}: {after}"


def _map(gpu: Gpu, unit: int, width: int) -> str:
    marks = "*" if gpu.holders else ""
    if gpu.pending != gpu.enabled:
        marks += f" (MIG {'on' if gpu.pending else 'off'} after a reboot)"
    if not gpu.enabled or not gpu.instances:
        return ("MIG on, no instances" if gpu.enabled else "MIG off") + marks
    end = max(profile.starts[-1] + profile.size for profile in gpu.profiles)
    cells, position = [], 0
    for instance in gpu.instances:
        cells += [("free", instance.start - position), (_label(instance), instance.profile.size)]
        position = instance.start + instance.profile.size
    cells.append(("free", end - position))
    return "|" + "".join(f"{label.center(size // unit * width - 1)}|" for label, size in cells if size) + marks


def _label(instance: Instance) -> str:
    name = instance.profile.name + (f" {instance.name}" if instance.name else "")
    if [part.slices for part in instance.compute] == [instance.profile.slices]:
        return f"{name}*" if instance.all_holders else name
    parts = "+".join(f"{part.slices}c{'*' if part.holders else ''}" for part in instance.compute)
    return f"{name}({parts or 'empty'}){'*' if instance.holders else ''}"
