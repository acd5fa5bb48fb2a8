# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._controller_action import ControllerAction
from ..plugin_utils._rollout.way_back import previous_layouts


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"published"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        return {"layouts": previous_layouts(self._task.args.get("published"), set(variables["groups"]["all"]))}
