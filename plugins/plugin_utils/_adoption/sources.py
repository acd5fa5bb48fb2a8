"""Inventory files and variable files, read by Ansible's own code."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any, Iterable, Sequence

from ansible.inventory.data import InventoryData
from ansible.inventory.helpers import get_group_vars
from ansible.plugins.loader import inventory_loader
from ansible.vars.plugins import get_vars_from_inventory_sources, get_vars_from_path

from ...module_utils._core.base.values import clean

GROUP = "gpu_adopted"
# What adopt writes on a host, and not on a group.
PER_HOST = ("slurm_gres_node_name", "slurm_gres_node_options")
# The names of the variables that say what a host's GPUs should be.
PREFIXES = ("mig_", "gpu_", "amd_partition_", "container_runtime_", "dcgm_", "slurm_gres_", "kubernetes_node_")


def is_top_group(name: str) -> bool:
    return bool(re.fullmatch(rf"{GROUP}(_\d+)?", name))


def is_adopted(group: Any) -> bool:
    return any(is_top_group(one.name) for one in (group, *group.get_ancestors()))


def parsed_file(path: Path, loader: Any, plugin: str = "yaml") -> Any:
    inventory = InventoryData()
    inventory_loader.get(plugin).parse(inventory, loader, str(path))
    inventory.reconcile_inventory()
    return inventory


def parsed_text(text: str, loader: Any) -> Any:
    if all(clean(line) in ("", "---") or clean(line).startswith("#") for line in text.splitlines()):
        return InventoryData()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gpu-adopted.yml")
        path.write_bytes(text.encode(errors="surrogateescape"))
        return parsed_file(path, loader)


def variables_in(inventory: Any, name: str, other_groups: Iterable[str] = ()) -> dict[str, Any]:
    """What a parsed file gives to a host, which another inventory may put in further groups."""
    host = inventory.hosts.get(name)
    groups = {inventory.groups[one] for one in ("all", *other_groups) if one in inventory.groups}
    groups.update(host.get_groups() if host else ())
    groups.update([above for group in groups for above in group.get_ancestors()])
    found = {**get_group_vars(groups), **(host.vars if host else {})}
    return {key: value for key, value in found.items() if key not in ("inventory_file", "inventory_dir")}


def variable_files(entity: Any, sources: Sequence[str], loader: Any) -> dict[str, Any]:
    """What group_vars or host_vars give to a group or a host."""
    return {
        **get_vars_from_inventory_sources(loader, sources, [entity], "task"),
        **get_vars_from_path(loader, loader.get_basedir(), [entity], "task"),
    }
