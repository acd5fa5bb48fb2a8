#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_restore
short_description: Serves the roles. Store what the GPUs have before a reboot, and put back what is on record
version_added: 1.3.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - The record covers slices, their names, settings and AMD's compute modes, whoever made them.
  - Each GPU goes back by itself, and stays on record until it is back. One that somebody has changed since is left.
options:
  state:
    description:
      - V(idle) fails unless every GPU is, of every vendor and whether or not a layout mentions it.
      - V(stored) comes just before a reboot, and checks that again.
      - V(awaited) comes just after it. It waits for a driver that comes in a container, and for the boot units.
      - V(restored) puts back what a reboot, a selftest or a killed run has lost.
    type: str
    choices: [idle, stored, awaited, restored]
    required: true
  decided:
    description: The PCI addresses of the GPUs whose slices a layout is about to decide. Only their settings go back.
    type: list
    elements: str
    default: []
  timeout:
    description: The most seconds that V(awaited) waits for the driver.
    type: int
    default: 1800
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
attributes:
  check_mode:
    description: Can run in check mode, where it says what is to be put back.
    support: full
  diff_mode:
    description: The plan of the role C(slicewise.gpu.mig) shows the difference.
    support: none
"""

EXAMPLES = r"""
# The role rollout shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import BUSY, SHIPPED, WRITES, run_module
from ..module_utils._core.recovery.restore import store_or_restore

ARGUMENTS = {
    "state": {"type": "str", "choices": ["idle", "stored", "awaited", "restored"], "required": True},
    "decided": {"type": "list", "elements": "str", "default": []},
    "timeout": {"type": "int", "default": 1800},
    **BUSY,
    **SHIPPED,
    **WRITES,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: store_or_restore(module.params, module.check_mode))


if __name__ == "__main__":
    main()
