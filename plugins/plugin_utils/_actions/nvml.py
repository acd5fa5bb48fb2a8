"""The action plugin that brings pynvml along to a host that lacks it."""

from __future__ import annotations

import base64
import importlib.util
import zlib
from pathlib import Path
from typing import Any, ClassVar, Mapping

from .host import HostAction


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


class NvmlAction(HostAction):
    """Run the module with the controller's pynvml."""

    filled_in: ClassVar[tuple[str, ...]] = ("exclude",)

    def shipped(self) -> dict[str, str]:
        return dict(_PYNVML)

    def arguments(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        return {**super().arguments(task_vars), "shipped": self.shipped()}
