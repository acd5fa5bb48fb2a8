"""Action plugins that bring along what a bare host lacks: pynvml and the boot program."""

from __future__ import annotations

import base64
import gc
import hashlib
import importlib.util
import io
import marshal
import zipfile
import zlib
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, Mapping

from ansible.plugins.action import ActionBase
from ansible.utils.vars import merge_hash

from ._layout_text import layout_from_text

_CORE = Path(__file__).parent.parent / "module_utils" / "_core"
_ENTRY_POINT = b"import sys\n\nfrom _core.boot import run_job\n\nsys.exit(run_job(sys.argv[1]))\n"


class NvmlAction(ActionBase):
    """Run the module of the same name with the controller's pynvml."""

    _supports_check_mode = True
    _supports_async = True

    def shipped(self) -> dict[str, str]:
        loader = _pynvml_loader()
        if loader is None:
            return {}
        return {
            "pynvml": _pack(loader.get_data(loader.path)),
            "bytecode": _pack(marshal.dumps(loader.get_code("pynvml"))),
            "magic": f"magic-{importlib.util.MAGIC_NUMBER.hex()}",
        }

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        arguments = dict(self._task.args)
        if "layout" in arguments:
            arguments["layout"] = layout_from_text(arguments["layout"])
        return arguments

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        wrap_async = self._task.async_val and not self._connection.has_native_async
        arguments = {**self.arguments(task_vars or {}), "shipped": self.shipped()}
        # Ansible parses all of the core to bundle it. Collecting garbage meanwhile makes this forked worker
        # copy its parent's heap, which costs a quarter of the task.
        gc.disable()
        try:
            answer = self._execute_module(module_args=arguments, task_vars=task_vars, wrap_async=wrap_async)
        finally:
            gc.enable()
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        return merge_hash(result, answer)


class BootPlanAction(NvmlAction):
    """Also send the digest of the boot program, to tell whether the host's copy is current."""

    def shipped(self) -> dict[str, str]:
        return {**super().shipped(), "digest": _digest(_program_sources())}


class BootAction(BootPlanAction):
    """Also send the boot program itself."""

    def shipped(self) -> dict[str, str]:
        return {**super().shipped(), "program": base64.b64encode(boot_program()).decode()}


def boot_program() -> bytes:
    """Zip the core and pynvml into a program that any Python from 3.8 on runs."""
    sources = _program_sources()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = _digest(sources).encode()
        for name, source in sources.items():
            archive.writestr(name, source)
        loader = _pynvml_loader()
        if loader is not None:
            archive.write(loader.path, "pynvml.py")
    return buffer.getvalue()


def _program_sources() -> dict[str, bytes]:
    core = {str(path.relative_to(_CORE.parent)): path.read_bytes() for path in sorted(_CORE.rglob("*.py"))}
    return {"__main__.py": _ENTRY_POINT, **core}


def _digest(sources: dict[str, bytes]) -> str:
    """Leave pynvml out, so that two controllers with different releases of it agree on what is current."""
    return hashlib.sha256(b"\0".join(name.encode() + source for name, source in sources.items())).hexdigest()


def _pynvml_loader() -> SourceFileLoader | None:
    spec = importlib.util.find_spec("pynvml")
    # The unrelated PyPI project `pynvml` was a package; nvidia-ml-py is one file.
    if spec is None or spec.origin is None or spec.submodule_search_locations:
        return None
    return SourceFileLoader("pynvml", spec.origin)


def _pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, level=1)).decode()
