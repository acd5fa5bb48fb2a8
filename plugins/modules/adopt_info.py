#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: adopt_info
short_description: Serves the roles. Find the variables that keep a host as it is
version_added: 1.1.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.fleet) role. It reads the GPUs, Docker and Slurm, and changes nothing.
options:
  given:
    description: The variables that the inventory sets already. The action plugin fills it in.
    type: dict
    default: {}
  slurm_folder:
    description: Where to look for C(slurm.conf) on a host that runs none of Slurm's daemons.
    type: str
    default: ""
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.adoption.host import read_host

ARGUMENTS = {"given": {"type": "dict", "default": {}}, "slurm_folder": {"type": "str", "default": ""}, **SHIPPED}


def main() -> None:
    run_module(ARGUMENTS, lambda module: read_host(module.params))


if __name__ == "__main__":
    main()
