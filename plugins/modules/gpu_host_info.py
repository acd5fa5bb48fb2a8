#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_host_info
short_description: Serves the roles. Read a host's CPUs, memory and schedulers
description:
  - A part of the role C(slicewise.gpu.fleet), for the playbook C(slicewise.gpu.advise).
version_added: 1.4.0
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.inventory.resources import host_info


def main() -> None:
    run_module({}, lambda module: host_info())


if __name__ == "__main__":
    main()
