# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._plan_action import PlanAction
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
        is_in_a_turn = "_gpu_step" in given
        follows_mig = not is_in_a_turn or "mig" in given["_gpu_turn"]["members"]
        is_a_round = not is_in_a_turn or " plan " in Variables(given, self._templar)["_gpu_step"]["name"]
        carried = given.get("_gpu_plan_mig", {}).get("settings_plan") if follows_mig and is_a_round else None
        return self.judged(carried, Variables(given, self._templar)) if carried else super().run(tmp, task_vars)
