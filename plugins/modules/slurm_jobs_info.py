#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_jobs_info
short_description: Serves the roles. Read the past GPU jobs of a Slurm cluster
description:
  - A part of the role C(slicewise.gpu.fleet), for the playbook C(slicewise.gpu.advise).
  - It runs C(sacct) and C(scontrol), and changes nothing.
version_added: 1.4.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  days:
    description: How many days to go back.
    type: int
    required: true
  config_dir:
    description: The folder of C(slurm.conf), for a Slurm that has it in a place of its own.
    type: str
  bin_dir:
    description: The folder of C(sacct) and C(scontrol), where E(PATH) lacks it.
    type: str
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.slurm.accounting import read_jobs

ARGUMENTS = {"days": {"type": "int", "required": True}, "config_dir": {"type": "str"}, "bin_dir": {"type": "str"}}


def main() -> None:
    run_module(ARGUMENTS, lambda module: read_jobs(module.params))


if __name__ == "__main__":
    main()
