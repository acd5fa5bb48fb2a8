"""The action plugins of the states' plans."""

from __future__ import annotations

from typing import Any, ClassVar, Mapping

from ...module_utils._core.base.errors import DriverError, Invalid
from ...module_utils._core.run.plans import Status, error_result
from .._rollout.omissions import with_refusal
from .._rollout.progress import HostProgress
from .._rollout.registry import FIRST
from .._rollout.steps import Action
from .._variables import Variables
from .boot import BootPlanAction
from .nvml import NvmlAction


class PlanAction(BootPlanAction):
    """Give every outcome a status."""

    filled_in = ("exclude", "run")
    # Where the role's `change` leaves the result of the module that changes the devices.
    applied: ClassVar[str]

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = super().arguments(task_vars)
        if arguments.get("layout", "") is None:
            arguments["layout"] = ""  # On the host, a null could not be told from no layout at all.
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        return self.completed(super().run(tmp, task_vars), Variables(task_vars or {}, self._templar))

    def completed(self, result: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        return {**_as_plan(result, variables), **self._deferral(result, variables)}

    def _deferral(self, result: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        """A job that kept the change from a GPU may have ended since. The host is then short, but has not failed."""
        is_second = variables.get("_gpu_step", {}).get("action") == Action.VERIFY
        applied = variables.as_given.get(self.applied, {}) if is_second else {}
        gpus = applied.get("busy_gpus") or applied.get("skipped_gpus")
        if not gpus or result.get("status") != Status.DIFFERS:
            return {}
        summary = applied.get("msg") or f"GPU {', '.join(map(str, gpus))} skipped as busy"
        return {"status": Status.BUSY.value, "summary": summary}


class OperationAction(NvmlAction):
    """An operation has one module, which plans with `state: planned`."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        is_plan = self._task.args["state"] == "planned"
        return _as_plan(result, Variables(task_vars or {}, self._templar)) if is_plan else result


def carried_by_first_plan(task_vars: Mapping[str, Any], context: Mapping[str, Any], key: str) -> Any:
    """What the MIG plan of the same round has read for another participant, which saves that one a module run."""
    is_same_round = context["action"] in (Action.PLAN, Action.VERIFY)
    if is_same_round and FIRST.name in HostProgress.read(task_vars).participants:
        return task_vars.get(FIRST.plan_variable, {}).get(key)
    return None


def _as_plan(result: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
    """Add to a state's plan what only the controller knows. A module's failure becomes a status."""
    if result.get("overtaken"):
        return {**result, "failed": True}
    if not result.get("failed"):
        return with_refusal(result, variables)
    kind = Invalid if result.get("reason") == Invalid.reason else DriverError
    return error_result(kind(" ".join(str(result.get(key) or "") for key in ("msg", "module_stderr")).strip()))
