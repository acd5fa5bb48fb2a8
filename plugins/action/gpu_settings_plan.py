# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.plan import PlanAction, carried_by_first_plan
from ..plugin_utils._settings_variables import PROGRAM, plan_options
from ..plugin_utils._variables import Variables


class ActionModule(PlanAction):
    program = PROGRAM
    applied = "_gpu_settings_applied"

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        return {**super().arguments(task_vars), "wanted": plan_options(Variables(task_vars, self._templar))}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        variables = Variables(task_vars or {}, self._templar)
        carried = carried_by_first_plan(task_vars or {}, variables["_gpu_step"], "settings_plan")
        return self.completed(carried, variables) if carried else super().run(tmp, task_vars)
