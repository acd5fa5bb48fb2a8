# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._rollout.summary import Summary
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        lines, published = Summary(Variables(variables, self._templar)).report()
        # Printed from here, because a callback would show the published data along with it.
        self._display.display("\n".join(lines))
        return {"msg": lines, **self.stats(**published)}
