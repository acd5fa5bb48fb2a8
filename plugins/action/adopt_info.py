# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.nvml import NvmlAction
from ..plugin_utils._adoption.earlier import kept_variables
from ..plugin_utils._adoption.precedence import is_blank, is_same
from ..plugin_utils._adoption.sources import PREFIXES
from ..plugin_utils._inventory_file import resolved
from ..plugin_utils._variables import Variables

_PREFIXES = (
    "mig_layout",
    "mig_parted_file",
    "amd_partition_layout",
    "gpu_settings",
    "container_runtime_docker",
    "slurm_gres_",
)
_READ_ON_THE_HOST = (
    *("inventory_hostname_short", "gpu_slurm", "gpu_kubernetes", "gpu_containers"),
    *("slurm_gres_node_name", "slurm_gres_config_dir", "slurm_gres_bin_dir"),
)
# A survey or a role's default leaves these blank, which is as good as unset.
_MAY_BE_BLANK = (
    *("mig_layout_override", "mig_parted_file", "slurm_gres_controller"),
    *("gpu_slurm", "gpu_kubernetes", "gpu_containers"),
)


class ActionModule(NvmlAction):
    """Tell the host which variables are set already, by the inventory or by the edited text of the file."""

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        path = resolved(Variables(task_vars, self._templar).get("gpu_adopt_file"), default="gpu-adopted.yml")
        is_kept, in_file = kept_variables(path, task_vars, self._loader)
        twice = [name for name in in_file if name.startswith(PREFIXES) and not is_blank(task_vars.get(name))]
        merged = {**in_file, **task_vars, **{name: in_file[name] for name in in_file if is_blank(task_vars.get(name))}}
        variables = Variables(merged, self._templar.copy_with_new_env(available_variables=merged))
        # The group of Slurm's clients is not in this run's inventory.
        names = [name for name in in_file if name.startswith(PREFIXES) and name != "slurm_gres_clients"]
        self._from_file = {"is_kept": is_kept, "kept": {name: variables[name] for name in names}}
        self._twice = [name for name in twice if not is_same(task_vars[name], in_file[name])]
        given: dict[str, Any] = {name: None for name in variables if name.startswith(_PREFIXES)}
        given.update({name: variables[name] for name in _READ_ON_THE_HOST if name in variables})
        for name in _MAY_BE_BLANK:
            if name in given and is_blank(variables[name]):
                del given[name]
        return {**super().arguments(task_vars), "given": given}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        if "variables" not in result:
            return result
        notes = [f"Your inventory and the file differ in {name}. Keep one." for name in self._twice]
        return {**result, **self._from_file, "notes": [*result["notes"], *notes]}
