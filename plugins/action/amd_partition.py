# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import normal

from ..plugin_utils._layout_text import layout_from_text


class ActionModule(normal.ActionModule):
    """Parse a layout that came as text, since hosts have no YAML library."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        if "layout" in self._task.args:
            self._task.args["layout"] = layout_from_text(self._task.args["layout"])
        return super().run(tmp, task_vars)
