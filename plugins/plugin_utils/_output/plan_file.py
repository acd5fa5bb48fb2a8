"""The result of `plan` for scripts and reviews. docs/output.md describes its JSON."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.hostlists import in_order
from .._inventory_file import refuse_to_overwrite, resolved
from .._variables import Variables
from .plan_markdown import markdown

VARIABLE = "gpu_plan_file"
VERSION = 1

_FORMATS: dict[str, Callable[[Mapping[str, Any]], str]] = {
    ".json": lambda plan: f"{json.dumps(plan, indent=2)}\n",
    ".md": markdown,
    ".markdown": markdown,
}


class PlannedHost(NamedTuple):
    name: str
    state: str
    reason: str
    drawing: Sequence[str] = ()
    provisional: bool = False
    before: Mapping[str, int] | None = None  # Its devices by profile, if they were read.
    after: Mapping[str, int] | None = None


def plan_path(variables: Variables) -> Path | None:
    """The file that the operator has asked for, if it may be written."""
    if not (given := variables.text(VARIABLE)):
        return None
    path = resolved(given, "")
    if path.suffix.lower() not in _FORMATS:
        raise Invalid(f"`{VARIABLE}` is {given}. Give it the extension .json or .md, which decides the format.")
    refuse_to_overwrite(path, variables.get("ansible_inventory_sources", ()), "plan")
    return path


def plan_text(path: Path, hosts: Sequence[PlannedHost], notes: Sequence[str]) -> str:
    by_name = {host.name: host for host in hosts}
    before, after = _total(host.before for host in hosts), _total(host.after for host in hosts)
    plan = {
        "comment": "Written by slicewise.gpu.plan.",
        "version": VERSION,
        "totals": [{"profile": key, "before": before[key], "after": after[key]} for key in in_order(before | after)],
        "hosts": [by_name[name]._asdict() for name in in_order(by_name)],
        "notes": list(notes),
    }
    return _FORMATS[path.suffix.lower()](plan)


def _total(counts: Iterable[Mapping[str, int] | None]) -> Counter[str]:
    return sum((Counter(one) for one in counts if one), Counter())
