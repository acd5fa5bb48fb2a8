# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._shipping import NvmlAction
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
    """Tell the host which variables the inventory sets already."""

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        variables = Variables(task_vars, self._templar)
        given: dict[str, Any] = {name: None for name in variables if name.startswith(_PREFIXES)}
        given.update({name: variables[name] for name in _READ_ON_THE_HOST if name in variables})
        for name in _MAY_BE_BLANK:
            if name in given and (variables[name] is None or not str(variables[name]).strip()):
                del given[name]
        return {**super().arguments(task_vars), "given": given}
