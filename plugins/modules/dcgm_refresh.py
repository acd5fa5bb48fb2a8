#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_refresh
short_description: Bring DCGM's groups and the exporter up to date after a repartition
version_added: 1.0.0
description:
  - Sets again the groups and health watches that the role C(dcgm) recorded, and restarts the exporter if its scrape
    does not match the host's devices. The collection's own changes of slices do this by themselves.
  - It does nothing, and needs neither root nor a driver, where the role has not run.
  - A unit that has been stopped stays stopped, and a member that no longer exists is left out. Both give a warning.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
options:
  timeout:
    description: Seconds for a restarted exporter to show the host's devices.
    type: int
    default: 120
  plan:
    description: Change nothing, and return a roll-out's plan, with C(status) and C(summary). It serves the roles.
    type: bool
    default: false
    version_added: 1.1.0
"""

EXAMPLES = r"""
- name: Follow the slices that another tool has made
  slicewise.gpu.dcgm_refresh:
"""

RETURN = r"""
actions:
  description: What was done, or would be.
  returned: success
  type: list
  elements: str
  sample: [set the health watches]
managed:
  description: Whether the role C(dcgm) has run on the host.
  returned: success
  type: bool
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.dcgm.upkeep import plan, refresh
from ..module_utils._core.gpus.exclusion import Exclusion

ARGUMENTS = {"timeout": {"type": "int", "default": 120}, "plan": {"type": "bool", "default": False}, **SHIPPED}


def operation(module: AnsibleModule) -> dict[str, Any]:
    excluded = Exclusion.of(module.params)
    return plan(excluded) if module.params["plan"] else refresh(module.params["timeout"], excluded, module.check_mode)


def main() -> None:
    run_module(ARGUMENTS, operation)


if __name__ == "__main__":
    main()
