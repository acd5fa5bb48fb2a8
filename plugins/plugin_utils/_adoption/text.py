"""The adopted fleet as an inventory file: like hosts in a group, and each variable as high up as it holds."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, Iterable, Mapping, Sequence

from ...module_utils._core.slurm.hostlists import in_order, runs
from .._inventory_file import comment, flow, mark
from .findings import Fleet, in_words

GROUP = "gpu_adopted"

# Hosts that differ only in these are still alike.
_PER_HOST = ("slurm_gres_node_name", "slurm_gres_node_options")
_LONGEST_FLOW = 70

Variables = Mapping[str, Any]


def groups(fleet: Fleet) -> dict[str, list[str]]:
    """Named for their GPUs, the largest first."""
    alike: dict[str, list[str]] = {}
    for host in in_order(fleet.variables):
        shared = {name: value for name, value in fleet.variables[host].items() if name not in _PER_HOST}
        alike.setdefault(_key([fleet.models[host], shared]), []).append(host)
    named: dict[str, list[str]] = {}
    uses: Counter[str] = Counter()
    for hosts in sorted(alike.values(), key=lambda hosts: -len(hosts)):
        stem = "_".join(["adopted", *(f"{count}x_{model}" for model, count in fleet.models[hosts[0]].items())])
        uses[stem] += 1
        named[stem if uses[stem] == 1 else f"{stem}_layout{uses[stem]}"] = hosts
    return named


def inventory_text(fleet: Fleet) -> str:
    lines = [
        mark("adopt"),
        "# Add it to your own inventory with a second -i. It leaves out the variables that you set there.",
    ]
    for title, texts in (("In the way", fleet.obstacles), ("Notes", fleet.notes)):
        lines += ["#", f"# {title}:", *(comment(f"- {line}") for line in in_words(texts))] if texts else []
    everywhere = _common([fleet.variables[host] for host in fleet.variables])
    lines += ["---", f"{GROUP}:", *_section("vars", everywhere, 1), "  children:" + ("" if fleet.variables else " {}")]
    for name, hosts in groups(fleet).items():
        own = {host: _without(fleet.variables[host], everywhere) for host in hosts}
        shared = _common(list(own.values()))
        lines += [f"    {name}:", *_section("vars", shared, 3), "      hosts:"]
        lines += _hosts({host: _without(variables, shared) for host, variables in own.items()}, 4)
    for name, hosts in fleet.groups.items():
        lines += [f"{name}:", "  hosts:", *_hosts({host: {} for host in in_order(hosts)}, 2)]
    return "\n".join(lines) + "\n"


def _common(sets: Sequence[Variables]) -> Variables:
    first = sets[0] if sets else {}
    return {name: value for name, value in first.items() if all(name in one and one[name] == value for one in sets)}


def _without(variables: Variables, above: Variables) -> Variables:
    return {name: value for name, value in variables.items() if name not in above}


def _hosts(own: Mapping[str, Variables], depth: int) -> list[str]:
    alike: dict[str, list[str]] = {}
    for host, variables in own.items():
        alike.setdefault(_key(variables), []).append(host)
    lines = []
    for hosts in alike.values():
        for pattern in _patterns(hosts):
            lines += [f"{'  ' * depth}{flow(pattern)}:", *_variables(own[hosts[0]], depth + 1)]
    return lines


def _patterns(hosts: Iterable[str]) -> Iterable[str]:
    for run in runs(hosts):
        if run.first != run.last and run.prefix and ":" not in run.prefix + run.suffix:
            yield f"{run.prefix}[{run.first}:{run.last}]{run.suffix}"
        else:
            yield from run.names


def _section(name: str, variables: Variables, depth: int) -> list[str]:
    return [f"{'  ' * depth}{name}:", *_variables(variables, depth + 1)] if variables else []


def _variables(variables: Variables, depth: int) -> list[str]:
    indent, lines = "  " * depth, []
    for name, value in variables.items():
        if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            lines += [f"{indent}{name}:", *(f"{indent}  - {flow(item)}" for item in value)]
        elif isinstance(value, Mapping) and len(flow(value)) > _LONGEST_FLOW:
            lines += [f"{indent}{name}:", *(f"{indent}  {flow(key)}: {flow(item)}" for key, item in value.items())]
        else:
            lines.append(f"{indent}{name}: {flow(value)}")
    return lines


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
