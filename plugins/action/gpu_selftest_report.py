# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Mapping

from ..module_utils._core.base.errors import Invalid
from ..plugin_utils._actions.controller import ControllerAction
from ..plugin_utils._rollout.progress import HostProgress, first_plans
from ..plugin_utils._selftest import check_host, in_lines, result_file


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset({"step", "path"})

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        path = self.path(default="gpu-selftest.json")
        if self._task.args["step"] == "write":
            plan = HostProgress.read(variables).first_plans["selftest"]
            return self._write(path, result_file(plan, variables["_gpu_selftest_tried"]))
        _require_writable(path)
        plan = variables.get("_gpu_plan_selftest", {})
        for obstacle in check_host(first_plans(variables), bool(plan.get("interrupted")), self._task.check_mode):
            self._display.warning(obstacle)
        return self._write(path, result_file(plan, None)) if self._task.check_mode else {}

    def _write(self, path: Path, content: Mapping[str, Any]) -> dict[str, Any]:
        self.write(path, f"{json.dumps(content, indent=2)}\n", even_in_check_mode=True)
        lines = [*in_lines(content), f"The result is in {path}"]
        return self.tell(lines)


def _require_writable(path: Path) -> None:
    folder = next((parent for parent in path.parents if parent.exists()), path)
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise Invalid(f"Cannot write {path} on the controller. Name another file in `gpu_selftest_file`.")
