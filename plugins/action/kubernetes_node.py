# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections import ChainMap
from pathlib import Path
from typing import Any, Mapping

from ansible import constants
from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core.base.errors import DriverError, GpuError, failure
from ..module_utils._core.run.plans import Status, refusal
from ..plugin_utils._kubernetes.api import Api
from ..plugin_utils._kubernetes.library import preload
from ..plugin_utils._kubernetes.planning import plan
from ..plugin_utils._kubernetes.settings import Settings
from ..plugin_utils._kubernetes.snapshot import Snapshot, find_node
from ..plugin_utils._kubernetes.steps import NodeSteps
from ..plugin_utils._shipping import NvmlAction
from ..plugin_utils._variables import Variables, parameters_in_play

preload()


class ActionModule(NvmlAction):
    """Talk to the cluster from the controller. The module only reads the host, as often as a step needs that."""

    filled_in = ("exclude", "turn")
    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._task_vars = task_vars or {}
        step = self._task.args["step"]
        try:
            is_guest = self._task_vars.get("_gpu_door") not in (None, "kubernetes")
            parameters = parameters_in_play(self._task, "kubernetes_node") if is_guest else {}
            variables = Variables(ChainMap(parameters, self._task_vars), self._templar)
            return self._plan(variables) if step == "plan" else self._take(step, variables)
        except GpuError as error:
            if step == "plan" and not error.details.get("overtaken"):
                return refusal(error)
            return failure(error)

    def _plan(self, variables: Variables) -> dict[str, Any]:
        settings, brief, host = Settings.read(variables), variables["_gpu_step"], self._read_host()
        if not host["gpus"] and not brief["devices_will_change"]:
            return {"status": Status.CONVERGED.value, "summary": "no drift", "spares_jobs": True, "absent": True}
        api = Api(settings, constants.DEFAULT_LOCAL_TMP, retries_outages=brief["turn"] is not None)
        node = find_node(api, settings, host, variables["inventory_hostname"])
        longest = 5 * settings.timeout + settings.vacating_seconds
        return {**plan(api, Snapshot(settings, node, api.pods_on(node.name), host), brief), "longest_step": longest}

    def _take(self, step: str, variables: Variables) -> dict[str, Any]:
        settings, brief = Settings.read(variables), variables["_gpu_step"]
        name = variables.as_given["_gpu_turn"]["first_plans"]["kubernetes"]["node"]
        folder = constants.DEFAULT_LOCAL_TMP
        steps = NodeSteps(Api(settings, folder, retries_outages=True), settings, name, self._read_host, Path(folder))
        {
            "drain": steps.drain,
            "evict": lambda: steps.evict([holder["id"] for holder in brief["in_the_way"]]),
            "vacate": steps.vacate,
            "sync": lambda: steps.sync(brief["going_back"]),
            "revert": steps.pause,
            "release": lambda: steps.release(brief["going_back"], brief["stuck"]),
        }[step]()
        return {"changed": steps.changed, "warnings": steps.warnings}

    def _read_host(self) -> Mapping[str, Any]:
        try:
            host = super().run(None, self._task_vars)
        except AnsibleConnectionFailure as error:
            # The playbooks go on with a host that is unreachable, as if its step had been taken.
            raise DriverError(f"Lost the connection: {error}") from None
        if host.get("failed"):
            raise DriverError(host.get("msg", ""), overtaken=host.get("overtaken", False))
        return host
