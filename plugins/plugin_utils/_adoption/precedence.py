"""Refuse a host on which the adopted file hides a variable of the operator's own inventory.

Ansible ranks groups by depth and name, and the adopted groups are as deep as most. The check reads the groups and
not the file, so it holds in AWX and for the file of every release.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from ansible.errors import AnsibleError
from ansible.inventory.helpers import sort_groups

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import folded
from .._inventory_file import read_text
from .._rollout.policy import Layouts, Policy
from .sources import GROUP, PER_HOST, PREFIXES, is_adopted, parsed_file, variable_files

Layer = tuple[str, Mapping[str, Any]]  # A place in words, and its variables.


def refuse_hidden_variables(task_vars: Mapping[str, Any]) -> None:
    if Policy.of(task_vars).layouts is Layouts.HISTORY:
        return  # It applies nothing of the inventory.
    hostvars, sources = task_vars["hostvars"], task_vars["ansible_inventory_sources"]
    # Ansible has no public way to a group's own variables.
    host, loader = hostvars._inventory.get_host(task_vars["inventory_hostname"]), hostvars._loader
    groups = sort_groups(host.get_groups())
    adopted_on_host, given_on_host = _host_layers(host, sources, loader)
    adopted = [(f"the group {group.name}", group.vars) for group in groups if is_adopted(group)] + adopted_on_host
    own = [(f"the group {group.name}", group.vars) for group in groups if not is_adopted(group)]
    own += [(f"group_vars/{group.name}", variable_files(group, sources, loader)) for group in groups] + given_on_host
    own += [("host_vars", variable_files(host, sources, loader)), ("-e", hostvars._variable_manager.extra_vars)]

    meant = _winners(own)
    hidden = [
        f"`{name}` in {meant[name][0]} is hidden by the adopted one in {place}."
        for name, (place, value) in _winners(adopted).items()
        if name in meant
        and is_same(task_vars.get(name), value)
        and not is_same(meant[name][1], value)
        and not is_blank(meant[name][1])
        and is_blank(task_vars.get(f"{name}_override"))
    ]
    if hidden:
        raise Invalid(
            f"{' '.join(hidden)} Keep one of the two: take the variable or this host out of the file that adopt "
            "wrote, or take the variable out of your own inventory."
        )


def is_blank(value: Any) -> bool:
    return value is None or not str(value).strip()


def is_same(one: Any, other: Any) -> bool:
    """Whether two values are equal, also where one comes from an INI file as text."""
    return bool(one == other) or folded(str(one)) == folded(str(other))


def _winners(layers: Sequence[Layer]) -> dict[str, tuple[str, Any]]:
    return {name: (place, found[name]) for place, found in layers for name in found if name.startswith(PREFIXES)}


def _host_layers(host: Any, sources: Sequence[str], loader: Any) -> tuple[list[Layer], list[Layer]]:
    """The host's adopted variables and the operator's. Ansible keeps only the later, so the files have to tell."""
    adopted: dict[str, Any] = {}
    given: list[Layer] = []
    names = [name for name in PER_HOST if name in host.vars]
    texts = {path: read_text(path) for path in _static_files(sources)} if names else {}
    naming = [path for path, text in texts.items() if any(name in text for name in names)]
    for path in naming if naming[1:] or _is_set_for_a_group(host, names, sources, loader) else ():
        with suppress(AnsibleError):  # The configuration of an inventory plugin, which sets no host's variables.
            is_yaml = path.suffix in (".yml", ".yaml", ".json")
            inventory = parsed_file(path, loader, "yaml" if is_yaml else "ini")
            found = inventory.hosts[host.name].vars if host.name in inventory.hosts else {}
            values = {name: found[name] for name in names if name in found}
            if any(name.startswith(GROUP) for name in inventory.groups):
                adopted.update(values)
            else:
                given.append((str(path), values))
    rest = {name: value for name, value in host.vars.items() if name not in adopted}
    return [("the host's entry", adopted)], [*given, ("the host's entry", rest)]


def _is_set_for_a_group(host: Any, names: Sequence[str], sources: Sequence[str], loader: Any) -> bool:
    """Whether a group of the host sets one of the names. Only then is it worth parsing the files again."""
    groups = host.get_groups() if names else ()
    return any({*group.vars, *variable_files(group, sources, loader)}.intersection(names) for group in groups)


def _static_files(sources: Sequence[str]) -> Iterator[Path]:
    for source in map(Path, filter(os.path.exists, sources)):
        for path in sorted(source.iterdir()) if source.is_dir() else [source]:
            is_ignored = path != source and path.name.endswith((".bak", "~"))
            if path.is_file() and not is_ignored and os.access(path, os.R_OK):
                yield path
