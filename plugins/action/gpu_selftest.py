# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._core.run.plans import Status
from ..plugin_utils._plan_action import as_refusal
from ..plugin_utils._rollout.omissions import with_refusal
from ..plugin_utils._shipping import NvmlAction
from ..plugin_utils._variables import Variables

# Set while the playbook first looks at the host, as it stands.
_FIRST_LOOK = "_gpu_selftest_look"
_VARIABLES = {"gpu": "gpu_selftest_gpu", "protect": "mig_protect", "services": "mig_services"}


class ActionModule(NvmlAction):
    filled_in = ("exclude", "change_timeout", "turn")

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        variables = Variables(task_vars, self._templar)
        given = {option: variables[name] for option, name in _VARIABLES.items() if variables.get(name) is not None}
        return {**given, **super().arguments(task_vars)}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        variables = Variables(task_vars or {}, self._templar)
        is_plan = self._task.args.get("state", "planned") == "planned"
        if is_plan and variables.get("_gpu_step", {}).get("name", "").startswith("forward plan "):
            # The trials have ended well, and have read the GPU back.
            return {"status": Status.CONVERGED.value, "summary": "no drift"}
        result = super().run(tmp, task_vars)
        if result.get("overtaken"):
            return {**result, "failed": True}
        if is_plan and result.get("failed"):
            return as_refusal(result)
        result = with_refusal(result, variables)
        return {**result, "disruptive": False, "coming_gpus": []} if _FIRST_LOOK in variables else result
