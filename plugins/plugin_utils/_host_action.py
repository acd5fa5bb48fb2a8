"""The action plugin that every module on a host goes through."""

from __future__ import annotations

import os
import re
import socket
from typing import Any, ClassVar, Mapping

from ansible.plugins.action import ActionBase
from ansible.utils.vars import merge_hash

from ..module_utils._core.errors import GpuError, failure
from ..module_utils._core.values import folded
from ._layout_text import layout_from_text
from ._rollout.participant import PASS_MARK, REBALANCE
from ._variables import Variables, change_timeout

# What Python 2, 3.6 and 3.7 make of Ansible's wrapper or of the collection's first lines.
_OLD_PYTHON = re.compile(r"SyntaxError: (future feature annotations|invalid syntax)|cannot import name 'Protocol'")


class HostAction(ActionBase):
    """Run the module of the same name, with the options that come from the host's variables and from the roll-out."""

    _supports_check_mode = True
    _supports_async = True

    # Which of `exclude`, `change_timeout` and `turn` the module takes.
    filled_in: ClassVar[tuple[str, ...]] = ()

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        variables, arguments = Variables(task_vars, self._templar), dict(self._task.args)
        sources = {
            "exclude": lambda: variables.get("gpu_exclude"),
            "change_timeout": lambda: change_timeout(variables),
            "turn": lambda: _turn(variables),
        }
        arguments.update({option: sources[option]() for option in self.filled_in if option not in arguments})
        if "layout" in arguments:
            arguments["layout"] = layout_from_text(arguments["layout"])
        if "on_busy" in arguments:
            arguments["on_busy"] = folded(arguments["on_busy"])
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        wrap_async = self._task.async_val and not self._connection.has_native_async
        try:
            arguments = self.arguments(task_vars or {})
            answer = self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=wrap_async)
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


def _turn(variables: Variables) -> dict[str, Any] | None:
    """Within a participant's step, tell the host which run this is. Each task is a child of ansible-playbook."""
    turn = variables["_gpu_step"].get("turn") if "_gpu_step" in variables else None
    kind = PASS_MARK if variables.get(REBALANCE) else ""
    return {**turn, "run": f"{kind}process {os.getppid()} on {socket.gethostname()}"} if turn else None
