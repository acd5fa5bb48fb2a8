# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.nvml import NvmlAction
from ..plugin_utils._rollout.progress import HostProgress


class ActionModule(NvmlAction):
    filled_in = ("exclude", "run")

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        """A play may change a host several times, so the result says which it is of."""
        return {**super().run(tmp, task_vars), "change_id": HostProgress.read(task_vars or {}).id}
