# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.boot import BootProgram
from ..plugin_utils._actions.plan import PlanAction
from ..plugin_utils._rollout.policy import Policy
from ..plugin_utils._variables import Variables, check_precedence


class ActionModule(PlanAction):
    program = BootProgram("amd")
    applied = "_amd_partition_applied"

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        check_precedence(Variables(task_vars))
        return {"describe": Policy.of(Variables(task_vars, self._templar)).describes, **super().arguments(task_vars)}

    def shipped(self) -> dict[str, str]:
        """Leave pynvml behind."""
        return {"digest": super().shipped()["digest"]}
