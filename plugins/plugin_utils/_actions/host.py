"""The action plugin that every module on a host goes through."""

from __future__ import annotations

import re
from typing import Any, ClassVar, Mapping

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.vars import merge_hash

from ...module_utils._core.base.errors import GpuError, failure
from ...module_utils._core.base.values import folded, name_list
from .._layout_text import layout_from_text
from .._rebalance.orders import PASS_MARK
from .._rollout.omissions import slice_names
from .._rollout.origin import origin, run_id, undo_line
from .._rollout.policy import Layouts, Policy
from .._variables import Variables, change_timeout

# What Python 2, 3.6 and 3.7 make of Ansible's wrapper or of the collection's first lines.
_OLD_PYTHON = re.compile(r"SyntaxError: (future feature annotations|invalid syntax)|cannot import name 'Protocol'")


class HostAction(ActionBase):
    """Run the module of the same name, with the options that come from the host's variables and from the roll-out."""

    _supports_check_mode = True
    _supports_async = True

    # Which of `exclude`, `change_timeout` and `run` the module takes.
    filled_in: ClassVar[tuple[str, ...]] = ()

    @property
    def changes_gpus(self) -> bool:
        return "change_timeout" in self.filled_in

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        variables, arguments = Variables(task_vars, self._templar), dict(self._task.args)
        sources = {
            "exclude": lambda: variables.get("gpu_exclude"),
            "change_timeout": lambda: change_timeout(variables),
            "run": lambda: _run_option(variables, self._task.action),
        }
        arguments.update({option: sources[option]() for option in self.filled_in if option not in arguments})
        if "layout" in arguments:
            arguments["layout"] = layout_from_text(arguments["layout"])
        if "on_busy" in arguments:
            arguments["on_busy"] = folded(arguments["on_busy"])
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            return self._run_module(tmp, task_vars)
        except AnsibleConnectionFailure as error:
            variables = Variables(task_vars or {}, self._templar)
            if variables.get("_gpu_step", {}).get("action", "plan") == "plan":
                raise  # To the first plan, an unreachable host is a status.
            # Ansible would drop the host before it has gone back, or go on as if the task had run.
            return {"failed": True, "msg": f"Lost the connection: {error}"}

    def _run_module(self, tmp: None, task_vars: dict[str, Any] | None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        wrap_async = self._task.async_val and not self._connection.has_native_async
        try:
            arguments = self.arguments(task_vars or {})
            answer = self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=wrap_async)
            variables, mistyped = Variables(task_vars or {}, self._templar), answer.get("mistyped")
            if mistyped and slice_names(variables).issuperset(map(folded, mistyped)):
                # Only the controller knows that these entries of `protect` are for other hosts.
                arguments["protect"] = [entry for entry in name_list(arguments["protect"]) if entry not in mistyped]
                answer = self._execute_module(module_args=arguments, task_vars=task_vars)
            if self.changes_gpus and answer.get("changed") and not ("_gpu_step" in variables or self._task.check_mode):
                self._display.display(undo_line(variables, [variables["inventory_hostname"]]))
        except GpuError as error:
            answer = failure(error)
        finally:
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        if _OLD_PYTHON.search(f"{answer.get('module_stderr')}{answer.get('module_stdout')}"):
            message = (
                "This host's Python is too old: install 3.8 or later, and name it in `ansible_python_interpreter`."
            )
            answer = {"failed": True, "reason": "driver", "msg": message}
        return merge_hash(result, answer)


def _run_option(variables: Variables, module: str) -> dict[str, Any]:
    """Tell the host which run this is, and within a participant's step also where the run stands."""
    step = variables["_gpu_step"].get("run") if "_gpu_step" in variables else None
    policy = Policy.of(variables)
    stamp = {**step, "run": f"{PASS_MARK if policy.unattended else ''}{run_id()}"} if step else {}
    unstored = variables.get("_gpu_unstored") if policy.layouts is Layouts.HISTORY else None
    return {**stamp, "origin": origin(variables, module), "unstored": unstored}
