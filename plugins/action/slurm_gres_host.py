# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections import ChainMap
from typing import Any, Mapping

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import as_list, clean, switch
from ..module_utils._core.slurm.settings import CLUSTER_KEYS, DEVICE_KEYS
from ..plugin_utils._actions.boot import BootAction, BootProgram
from ..plugin_utils._layout_text import stated_layout
from ..plugin_utils._rollout.policy import Layouts
from ..plugin_utils._variables import Variables, parameters_in_play

_ROLLOUT = (
    *("gpu_max_unavailable", "gpu_slurm_timeout", "gpu_slurm_keep_drained", "gpu_slurm_reserve"),
    "slurm_gres_register_timeout",
)


class ActionModule(BootAction):
    """Read the variables of the slurm_gres role, also while another role has brought it along."""

    program = BootProgram("slurm")
    filled_in = ("exclude", "run")

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        step = self._step = Variables(task_vars or {}, self._templar)["_gpu_step"]
        self._for_tasks = {"step": step["key"], "change_id": step["change_id"]}
        started = (task_vars or {}).get("_slurm_gres_started", {})
        if step["action"] == "verify" and started.get("change_id") == step["change_id"]:
            # The sync that comes right before has described the node.
            kept = {key: started[key] for key in ("report", "config_tasks", "clients")}
            return {"changed": False, **kept, **self._for_tasks}
        return {**super().run(tmp, task_vars), **self._for_tasks}

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        step = self._step
        parameters = parameters_in_play(self._task, "slurm_gres") if step["is_implied"] else {}
        variables = Variables(ChainMap(parameters, dict(task_vars)), self._templar)
        self._for_tasks.update(
            config_tasks=variables.text("slurm_gres_config_tasks"),
            clients=",".join(map(clean, as_list(variables["slurm_gres_clients"] or []))),
        )
        # A node goes back with the settings that it last ran with.
        earlier = step["plan"].get("previous_settings") if step["going_back"] else None
        permissions = {key: step[key] for key in ("may_wait", "may_change", "reservation")}
        node = {
            "name": variables["slurm_gres_node_name"],
            "host": variables["inventory_hostname"],
            "groups": variables["group_names"],
            "settings": earlier or {key: variables[f"slurm_gres_{key}"] for key in DEVICE_KEYS},
            "cluster": {key: variables[f"slurm_gres_{key}"] for key in CLUSTER_KEYS},
            "rollout": {**{name: variables.get(name) for name in _ROLLOUT}, **permissions},
            "layout": _layout(variables),
            "shared_config": switch(variables, "slurm_gres_shared_config"),
            "partitions": variables["slurm_gres_partitions"],
            "changing": step["devices_will_change"],
            "planned_gpus": step["coming_gpus"],
        }
        return {**super().arguments(task_vars), "node": node}


def _layout(variables: Variables) -> Any:
    """Only `on_demand` matters here, which neither a teardown nor a mig-parted file has."""
    if variables["_gpu_step"]["layouts"] == Layouts.WHOLE:
        return "all-disabled"
    try:
        layout = stated_layout(variables)
    except Invalid:  # That is for the mig role to report.
        return None
    return "all-disabled" if layout is None and variables.text("mig_parted_file") else layout
