#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_queue_info
short_description: Serves the roles. Read the Slurm jobs that wait for GPUs
description:
  - A part of the role C(slicewise.gpu.slurm_gres), for the playbook C(slicewise.gpu.rebalance).
  - It runs C(squeue) and C(scontrol) on the controller of the cluster, and changes nothing.
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  config_dir:
    description: The folder of C(slurm.conf), if Slurm's programs do not find it by themselves.
    type: str
  bin_dir:
    description: The folder of Slurm's programs, if they are not on E(PATH).
    type: str
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role slurm_gres shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.slurm.queue import read_queue


def main() -> None:
    run_module({"config_dir": {"type": "str"}, "bin_dir": {"type": "str"}}, lambda module: read_queue(module.params))


if __name__ == "__main__":
    main()
