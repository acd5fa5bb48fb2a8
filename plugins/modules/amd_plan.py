#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: amd_plan
short_description: Serves the roles. Compare a host with what the amd_partition role wants of it
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Checks the compute modes, the boot unit and the record of stopped services in one run, and changes nothing.
  - It returns a state's plan. It is the first step of the C(slicewise.gpu.amd_partition) role.
options:
  layout:
    description: As O(slicewise.gpu.amd_partition#module:layout). With no layout at all the GPUs are not looked at.
    type: raw
  persist:
    description: Whether the boot unit is wanted.
    type: bool
    default: true
  teardown:
    description:
      - Plan for whole GPUs and no boot unit, whatever O(layout) and O(persist) say.
      - A GPU whose memory mode does not allow SPX is left as it is, with a warning.
    type: bool
    default: false
  describe:
    description: Also return the writes, and the GPUs as they will be.
    type: bool
    default: false
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.amd
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role amd_partition shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import BUSY, RUN, SHIPPED, run_module
from ..module_utils._core.amd.role_plan import plan_role

ARGUMENTS = {
    **BUSY,
    **SHIPPED,
    **RUN,
    "layout": {"type": "raw"},
    "persist": {"type": "bool", "default": True},
    "teardown": {"type": "bool", "default": False},
    "describe": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: plan_role(module.params))


if __name__ == "__main__":
    main()
