# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections import ChainMap
from pathlib import Path
from typing import Any, Mapping

from ansible import constants

from ..module_utils._core.base.errors import Busy, DriverError, GpuError, failure
from ..module_utils._core.run.plans import SchedulerPlan, Status, error_result
from ..plugin_utils._actions.nvml import NvmlAction
from ..plugin_utils._actions.plan import carried_by_first_plan
from ..plugin_utils._kubernetes.api import Api
from ..plugin_utils._kubernetes.library import preload
from ..plugin_utils._kubernetes.planning import plan, plan_without_driver
from ..plugin_utils._kubernetes.settings import Settings
from ..plugin_utils._kubernetes.snapshot import Snapshot, find_node
from ..plugin_utils._kubernetes.steps import NodeSteps
from ..plugin_utils._variables import Variables, parameters_in_play

preload()


class ActionModule(NvmlAction):
    """Talk to the cluster from the controller. The module only reads the host, as often as a step needs that."""

    filled_in = ("exclude", "run")
    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._task_vars = task_vars or {}
        step = self._task.args["step"]
        try:
            is_implied = Variables(self._task_vars, self._templar)["_gpu_step"]["is_implied"]
            parameters = parameters_in_play(self._task, "kubernetes_node") if is_implied else {}
            variables = Variables(ChainMap(parameters, self._task_vars), self._templar)
            return self._plan(variables) if step == "plan" else self._take(step, variables)
        except GpuError as error:
            if step == "plan" and not error.details.get("overtaken"):
                return error_result(error)
            return failure(error)

    def _plan(self, variables: Variables) -> dict[str, Any]:
        settings, context = Settings.read(variables), variables["_gpu_step"]
        host = carried_by_first_plan(self._task_vars, context, "kubernetes_host") or self._read_host()
        if host["gpus"] == [] and not context["devices_will_change"]:
            return SchedulerPlan(Status.CONVERGED, "no drift", absent=True).as_result()
        api = Api(settings, constants.DEFAULT_LOCAL_TMP, retries_outages=context["change_id"] is not None)
        node = find_node(api, settings, host, variables["inventory_hostname"])
        if host["gpus"] is None:
            planned = plan_without_driver(api, node, host["unread_because"])
        else:
            planned = plan(api, Snapshot(settings, node, api.pods_on(node.name), host), context)
        return {**planned, "longest_step": 5 * settings.timeout + settings.vacating_seconds}

    def _take(self, step: str, variables: Variables) -> dict[str, Any]:
        settings, context = Settings.read(variables), variables["_gpu_step"]
        name = context["plan"]["node"]
        folder = constants.DEFAULT_LOCAL_TMP
        steps = NodeSteps(Api(settings, folder, retries_outages=True), settings, name, self._read_host, Path(folder))
        actions = {
            "drain": steps.drain,
            "evict": lambda: steps.evict([holder["id"] for holder in context["in_the_way"]]),
            "vacate": steps.vacate,
            "rejoin": steps.rejoin,
            "sync": lambda: steps.sync(context["going_back"]),
            "revert": steps.pause,
            "release": lambda: steps.release(context["going_back"], context["stuck"]),
        }
        # With no driver in the plan, the GPUs were not seen, so the node stays held.
        (steps.admit_driver if context["plan"].get("lacks_driver") else actions[step])()
        return {"changed": steps.changed, "warnings": steps.warnings}

    def _read_host(self) -> Mapping[str, Any]:
        host = super().run(None, self._task_vars)
        if host.get("failed"):
            kind = Busy if host.get("reason") == Busy.reason else DriverError
            raise kind(host.get("msg", ""), overtaken=host.get("overtaken", False))
        return host
