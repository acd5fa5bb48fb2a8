# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._actions.boot import BootAction
from ..plugin_utils._layout_text import layout_from_text
from ..plugin_utils._settings_variables import PROGRAM


class ActionModule(BootAction):
    program = PROGRAM
    filled_in = ("exclude", "change_timeout", "run")

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        return {**arguments, **{key: layout_from_text(arguments[key]) for key in ("settings",) if key in arguments}}
