# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..module_utils._core.base.errors import Invalid
from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._rollout.previous_layouts import LAST, from_history, previous_layouts
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"published", "run"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        run = self._task.args.get("run")
        if not run:
            layouts = previous_layouts(self._task.args.get("published"), set(variables["groups"]["all"]))
            return {"layouts": layouts, "refusals": {}, "unstored": {}, "dead": {}}
        if run == LAST and not Variables(variables, self._templar).text("gpu_hosts"):
            raise Invalid(
                "Say whose last run to undo with `-e gpu_hosts=PATTERN`. Write `gpu_hosts=all` for every host."
            )
        answers = {name: variables["hostvars"][name]["_gpu_history"] for name in variables["ansible_play_hosts_all"]}
        found = from_history(run, answers)
        has_work = any(found["layouts"].values()) or found["refusals"]
        self._display.display(f"Undoing run {found['run']}" + ("" if has_work else ", of which no change is left"))
        return found
