"""The one place where Ansible meets the core."""

from __future__ import annotations

import base64
import os
import sys
import types
import zlib
from typing import Any, Callable, Mapping

from ansible.module_utils.basic import AnsibleModule

from ._core.base.errors import GpuError, host_fault
from ._core.base.host import UMASK
from ._core.base.values import DEFAULT_CHANGE_TIMEOUT

EXCLUDE = {"exclude": {"type": "raw"}}
SHIPPED = {"shipped": {"type": "dict", "default": {}, "no_log": True}, **EXCLUDE}
RUN = {"run": {"type": "dict"}}
WRITES = {"change_timeout": {"type": "int", "default": DEFAULT_CHANGE_TIMEOUT}, **RUN}
GPUS = {"gpus": {"type": "raw"}}
BUSY = {
    "protect": {"type": "list", "elements": "str", "default": []},
    "services": {"type": "list", "elements": "str"},
}


def run_module(
    argument_spec: Mapping[str, Any], operation: Callable[[AnsibleModule], dict[str, Any]], **options: Any
) -> None:
    """Run `operation` as a module that supports check mode, and report its result or its error."""
    module = AnsibleModule(argument_spec=argument_spec, supports_check_mode=True, **options)
    shipped = module.params.get("shipped") or {}
    if "pynvml" in shipped:
        _load_pynvml(shipped["pynvml"])
    os.umask(UMASK)
    try:
        result, finish = operation(module), module.exit_json
    except (GpuError, OSError) as error:
        fault = host_fault(error)
        result, finish = {"msg": str(fault), "reason": fault.reason, **fault.details}, module.fail_json
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    # Outside the handler, or Ansible would attach a traceback to a failure.
    finish(**result)


def _load_pynvml(packed: str) -> None:
    """Make the controller's pynvml importable."""
    code = compile(zlib.decompress(base64.b64decode(packed)), "pynvml.py", "exec")
    # pynvml looks itself up while it loads.
    sys.modules["pynvml"] = library = types.ModuleType("pynvml")
    exec(code, library.__dict__)
