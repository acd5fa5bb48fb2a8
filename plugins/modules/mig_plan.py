#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_plan
short_description: Serves the roles. Compare a host with what the mig role wants of it
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Checks the layout, the boot unit and the record of stopped services in one run, and changes nothing.
  - It returns a state's plan. It is the first step of the C(slicewise.gpu.mig) role.
options:
  layout:
    description:
      - As O(slicewise.gpu.mig_layout#module:layout).
      - Without it, every option comes from the role's variables and the playbook's policy. If those have no layout, the
        GPUs are not looked at.
    type: raw
  persist:
    description: Whether the boot unit is wanted.
    type: bool
    default: true
  on_busy:
    description: As O(slicewise.gpu.mig_layout#module:on_busy).
    type: str
    choices: [fail, wait, skip]
    default: fail
  timeout:
    description: Seconds to wait with O(on_busy=wait).
    type: int
    default: 0
  describe:
    description: Also return the writes, and the GPUs as they are and as they will be.
    type: bool
    default: false
  settings:
    description: Filled in by the action plugin, so that the same run plans C(gpu_settings).
    type: dict
  kubernetes:
    description: Filled in by the action plugin, so that the same run reads the host for C(kubernetes_node).
    type: bool
    default: false
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role mig shows its use.
"""
RETURN = "# Only the roles read it."

from typing import Any, Mapping

from ..module_utils._ansible import BUSY, RUN, SHIPPED, run_module
from ..module_utils._core.mig.first_plan import plan_host

ARGUMENTS = {
    "settings": {"type": "dict"},
    "kubernetes": {"type": "bool", "default": False},
    **BUSY,
    **SHIPPED,
    **RUN,
    "layout": {"type": "raw"},
    "persist": {"type": "bool", "default": True},
    "on_busy": {"type": "str", "choices": ["fail", "wait", "skip"], "default": "fail"},
    "timeout": {"type": "int", "default": 0},
    "describe": {"type": "bool", "default": False},
}


def plan(options: Mapping[str, Any]) -> dict[str, Any]:
    if not options["kubernetes"]:
        return plan_host(options)
    from ..module_utils._core.kubernetes.host import read_for_plan  # A host compiles what it imports.

    return {**plan_host(options), "kubernetes_host": read_for_plan(options)}


def main() -> None:
    run_module(ARGUMENTS, lambda module: plan(module.params))


if __name__ == "__main__":
    main()
