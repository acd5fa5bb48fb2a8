#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_maintenance
short_description: Serves the roles. Plan, begin and confirm a host's maintenance
version_added: 1.4.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the playbook C(slicewise.gpu.maintain), whose variables it reads.
options:
  state:
    description:
      - V(planned) says whether the host has had the maintenance, and whether anything holds a GPU.
      - V(begun) stores what every GPU has.
      - V(confirmed) fails unless all of that is back, and gives the host's history the maintenance's name.
    type: str
    choices: [planned, begun, confirmed]
    required: true
  name:
    description: Filled in from C(gpu_maintenance).
    type: str
    required: true
  timeout:
    description: Seconds that V(planned) waits for jobs.
    type: int
    default: 0
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role gpu_maintenance shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import BUSY, RUN, SHIPPED, run_module
from ..module_utils._core.recovery.maintenance import maintenance_step

ARGUMENTS = {
    "state": {"type": "str", "choices": ["planned", "begun", "confirmed"], "required": True},
    "name": {"type": "str", "required": True},
    "timeout": {"type": "int", "default": 0},
    **BUSY,
    **SHIPPED,
    **RUN,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: maintenance_step(module.params, module.check_mode))


if __name__ == "__main__":
    main()
