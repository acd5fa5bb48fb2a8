"""The action plugin that brings pynvml along to a host that lacks it."""

from __future__ import annotations

import base64
import gc
import importlib.util
import marshal
import zlib
from importlib.machinery import SourceFileLoader
from typing import Any, Mapping

from ansible.plugins.action import ActionBase
from ansible.utils.vars import merge_hash

from ._layout_text import layout_from_text


def pynvml_loader() -> SourceFileLoader | None:
    spec = importlib.util.find_spec("pynvml")
    # The unrelated PyPI project `pynvml` was a package; nvidia-ml-py is one file.
    if spec is None or spec.origin is None or spec.submodule_search_locations:
        return None
    return SourceFileLoader("pynvml", spec.origin)


def _packed_pynvml() -> dict[str, str]:
    loader = pynvml_loader()
    if loader is None:
        return {}
    return {
        "pynvml": _pack(loader.get_data(loader.path)),
        "bytecode": _pack(marshal.dumps(loader.get_code("pynvml"))),
        "magic": f"magic-{importlib.util.MAGIC_NUMBER.hex()}",
    }


def _pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, level=1)).decode()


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
        # Ansible parses all of the core to bundle it. Collecting garbage meanwhile, or right afterwards, makes this
        # short-lived worker copy its parent's heap, which costs a quarter of the task.
        gc.disable()
        try:
            answer = self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=wrap_async)
        finally:
            gc.freeze()
            gc.enable()
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        return merge_hash(result, answer)
