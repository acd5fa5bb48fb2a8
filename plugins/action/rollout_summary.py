# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._rollout.summary import Summary
from ..plugin_utils._variables import Variables


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        lines, published = Summary(Variables(task_vars or {}, self._templar)).report()
        # Printed from here, because a callback would show the published data along with it.
        self._display.display("\n".join(lines))
        return {**result, "msg": lines, "ansible_stats": {"data": published, "per_host": False, "aggregate": False}}
