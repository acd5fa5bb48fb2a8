#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_gres_host
short_description: Serves the roles. The steps of the slurm_gres role on a GPU node
description:
  - A part of the role C(slicewise.gpu.slurm_gres). It works only within a step of the roll-out.
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  state:
    description:
      - V(planned) changes nothing and describes the node for M(slicewise.gpu.slurm_gres_controller).
      - V(stopped) stops slurmd, unless the host still runs a job step.
      - V(started) writes the node's files and installs their boot unit. After V(stopped) it also starts slurmd.
    type: str
    choices: [planned, stopped, started]
    required: true
  include_text:
    description: The controller's C(slicewise.conf), for a node that needs its own copy.
    type: str
  node:
    description: Filled in by the action plugin, from the role's variables and the step.
    type: dict
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role slurm_gres shows its use.
"""
RETURN = "# Only the roles read it."

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import RUN, SHIPPED, run_module
from ..module_utils._core.slurm import node


def set_state(module: AnsibleModule) -> dict[str, Any]:
    step = {"planned": node.plan, "stopped": node.stop, "started": node.start}[module.params["state"]]
    return step({**module.params, **module.params["node"]}, module.check_mode)


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["planned", "stopped", "started"], "required": True},
        "include_text": {"type": "str"},
        "node": {"type": "dict"},
        **SHIPPED,
        **RUN,
    }
    run_module(argument_spec, set_state)


if __name__ == "__main__":
    main()
