"""The adopted fleet as an inventory file: like hosts in a group, and each variable as high up as it holds."""

from __future__ import annotations

import itertools
import json
from typing import Any, Collection, Iterable, Mapping, Sequence

from ...module_utils._core.base.hostlists import in_order, runs
from .._inventory_file import comment, flow
from .fleet import Fleet, in_words
from .sources import GROUP, PER_HOST

_LONGEST_FLOW = 70

Variables = Mapping[str, Any]


def groups(fleet: Fleet, taken: Collection[str]) -> dict[str, list[str]]:
    """The groups of like hosts, named for their GPUs, the largest first."""
    alike: dict[str, list[str]] = {}
    for host in in_order(fleet.variables):
        shared = {name: value for name, value in fleet.variables[host].items() if name not in PER_HOST}
        alike.setdefault(_key([fleet.hardware[host], shared]), []).append(host)
    named: dict[str, list[str]] = {}
    for hosts in sorted(alike.values(), key=lambda hosts: -len(hosts)):
        named[_free(f"adopted_{fleet.hardware[hosts[0]]}".rstrip("_"), "_layout", {*taken, *named})] = hosts
    return named


def remark_lines(fleet: Fleet) -> list[str]:
    lines = []
    for title, texts in (("In the way", fleet.obstacles), ("Notes", fleet.notes)):
        lines += [f"# {title}:", *(comment(f"- {line}") for line in in_words(texts))] if texts else []
    return lines


def group_lines(fleet: Fleet, taken: Collection[str]) -> list[str]:
    """The groups as YAML. No variable goes to a group in `taken`, where it would reach other hosts."""
    top, everywhere = _free(GROUP, "_", taken), _common(list(fleet.variables.values()))
    lines = [f"{top}:", *_section("vars", everywhere, 1), "  children:" + ("" if fleet.variables else " {}")]
    for name, hosts in groups(fleet, taken).items():
        own = {host: _without(fleet.variables[host], everywhere) for host in hosts}
        shared = _common(list(own.values()))
        lines += [f"    {name}:", *_section("vars", shared, 3), "      hosts:"]
        lines += _hosts({host: _without(variables, shared) for host, variables in own.items()}, 4)
    for name, hosts in fleet.groups.items():
        members = [f"{name}:", "  hosts:", *_hosts({host: {} for host in in_order(hosts)}, 2)] if hosts else []
        if members and name in taken:  # A key may stand only once at the top of a file.
            members = [f"{_free(name, '_', taken)}:", "  children:", *(f"    {line}" for line in members)]
        lines += members
    return lines


def _free(stem: str, joint: str, taken: Collection[str]) -> str:
    names = itertools.chain([stem], (f"{stem}{joint}{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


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
