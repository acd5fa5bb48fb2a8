# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, Mapping

from ..plugin_utils._boot_program import BootPlanAction, BootProgram


class ActionModule(BootPlanAction):
    """Give every outcome a status, and leave pynvml behind."""

    program = BootProgram("amd")

    def shipped(self) -> dict[str, str]:
        return {"digest": super().shipped()["digest"]}

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        if arguments.get("layout", "") is None:
            arguments["layout"] = ""  # On the host, a null could not be told from no layout at all.
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        if result.get("failed"):
            result.update(status="broken", summary=result.get("msg"))
        return result
