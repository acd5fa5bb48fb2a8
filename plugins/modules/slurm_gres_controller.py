#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_gres_controller
short_description: Serves the roles. The steps of the slurm_gres role on Slurm's controller
description:
  - A part of the role C(slicewise.gpu.slurm_gres).
  - It does not fail for what it finds. Each host gets a plan, and must act on that.
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  state:
    description:
      - V(planned) changes nothing and says how each node differs. It first waits for a slurmd that has just been
        started to register.
      - V(published) writes the nodes' entries and the policy, and restarts slurmctld once if it has to. It refuses
        to change the GPUs of a node that is not drained and empty. If slurmctld does not start, it gets its earlier
        files back. A node whose slurmd is stopped is drained afterwards.
      - V(restored) does the same after a failure, but only if a node needs it.
    type: str
    choices: [planned, published, restored]
    required: true
  reports:
    description: The reports of M(slicewise.gpu.slurm_gres_host). The entries of all other nodes stay.
    type: list
    elements: dict
    required: true
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
"""

EXAMPLES = r"""
# The role slurm_gres shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.slurm.controller import converge


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["planned", "published", "restored"], "required": True},
        "reports": {"type": "list", "elements": "dict", "required": True},
    }
    run_module(
        argument_spec, lambda module: converge(module.params["reports"], module.params["state"], module.check_mode)
    )


if __name__ == "__main__":
    main()
