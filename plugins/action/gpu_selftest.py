# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.plan import OperationAction
from ..plugin_utils._variables import Variables

_VARIABLES = {"gpu": "gpu_selftest_gpu", "protect": "mig_protect", "services": "mig_services"}


class ActionModule(OperationAction):
    filled_in = ("exclude", "change_timeout", "run")

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        variables = Variables(task_vars, self._templar)
        given = {option: variables[name] for option, name in _VARIABLES.items() if variables.get(name) is not None}
        return {**given, **super().arguments(task_vars)}
