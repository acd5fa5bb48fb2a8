# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.plan import PlanAction
from ..plugin_utils._rollout.progress import HostProgress
from ..plugin_utils._rollout.registry import FIRST
from ..plugin_utils._rollout.steps import Action
from ..plugin_utils._settings_variables import PROGRAM, plan_options
from ..plugin_utils._variables import Variables


class ActionModule(PlanAction):
    program = PROGRAM
    applied = "_gpu_settings_applied"

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        return {**super().arguments(task_vars), "wanted": plan_options(Variables(task_vars, self._templar))}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        """The MIG plan of the same round has read the settings too, which saves a converged host a module run."""
        given = task_vars or {}
        variables = Variables(given, self._templar)
        follows_mig = FIRST.name in HostProgress.read(given).participants
        is_round = variables["_gpu_step"]["action"] in (Action.PLAN, Action.VERIFY)
        carried = given.get(FIRST.plan_variable, {}).get("settings_plan") if follows_mig and is_round else None
        return self.completed(carried, variables) if carried else super().run(tmp, task_vars)
