"""The action plugin that brings pynvml along to a host that lacks it."""

from __future__ import annotations

import base64
import importlib.util
import zlib
from pathlib import Path
from typing import Any, Mapping

from ansible.plugins.action import ActionBase
from ansible.utils.vars import merge_hash

from ._layout_text import layout_from_text


def pynvml_source() -> bytes | None:
    spec = importlib.util.find_spec("pynvml")
    # The unrelated PyPI project `pynvml` was a package; nvidia-ml-py is one file.
    if spec is None or spec.origin is None or spec.submodule_search_locations:
        return None
    return Path(spec.origin).read_bytes()


def _packed_pynvml() -> dict[str, str]:
    source = pynvml_source()
    return {} if source is None else {"pynvml": base64.b64encode(zlib.compress(source, level=1)).decode()}


# Packed on import, which Ansible does once, before it forks a worker for each host.
_PYNVML = _packed_pynvml()


class NvmlAction(ActionBase):
    """Run the module of the same name with the controller's pynvml."""

    _supports_check_mode = True
    _supports_async = True

    def shipped(self) -> dict[str, str]:
        return dict(_PYNVML)

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = dict(self._task.args)
        if "layout" in arguments:
            arguments["layout"] = layout_from_text(arguments["layout"])
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        wrap_async = self._task.async_val and not self._connection.has_native_async
        arguments = {**self.arguments(task_vars or {}), "shipped": self.shipped()}
        try:
            answer = self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=wrap_async)
        finally:
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        return merge_hash(result, answer)
