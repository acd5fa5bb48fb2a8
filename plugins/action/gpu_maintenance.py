# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from ansible.errors import AnsibleError

from ..module_utils._core.base.errors import Invalid
from ..module_utils._core.base.values import clean, name_list, switch
from ..plugin_utils._actions.plan import OperationAction
from ..plugin_utils._variables import Variables

MOST_LETTERS = 100


class ActionModule(OperationAction):
    filled_in = ("exclude", "run")

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        variables = Variables(task_vars, self._templar)
        name = " ".join(clean(variables.text("gpu_maintenance")).split())
        if not 0 < len(name) <= MOST_LETTERS:
            raise Invalid(f"Name the maintenance in up to {MOST_LETTERS} letters, as in `-e gpu_maintenance=r580`.")
        if self._task.args["state"] == "planned":
            # What is wrong with these must show before any host is closed.
            switch(variables, "gpu_maintenance_reboot")
            self._require_tasks(variables.text("gpu_maintenance_tasks"))
        protect = [*name_list(variables.get("mig_protect")), *name_list(variables.get("amd_partition_protect"))]
        services = {} if variables.get("mig_services") is None else {"services": variables["mig_services"]}
        return {"name": name, "protect": protect, **services, **super().arguments(task_vars)}

    def _require_tasks(self, file: str) -> None:
        path = Path(file).expanduser().resolve()
        if not path.is_file():
            cause = f"is {path}, which is no file on the controller" if file else "is not set"
            raise Invalid(f"`gpu_maintenance_tasks` {cause}. Name the file of the tasks to run on each host.")
        try:
            tasks = self._loader.load_from_file(str(path))
        except AnsibleError as error:
            raise Invalid(f"Cannot read the tasks in {path}: {error}") from None
        if not isinstance(tasks, list) or any(not isinstance(task, Mapping) or "hosts" in task for task in tasks):
            raise Invalid(f"{path} must hold a list of tasks, and no plays. For a reboot alone, write `[]`.")
