#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_idle_info
short_description: Serves the roles. Fail unless every GPU of the host is idle
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - The guard before a reboot. It covers every vendor, and GPUs that no layout mentions.
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
"""

EXAMPLES = "# The role mig shows its use."
RETURN = "# Only the roles read it."

from ..module_utils._ansible import BUSY, SHIPPED, run_module
from ..module_utils._core.inventory.host import require_idle

ARGUMENTS = {**BUSY, **SHIPPED}


def main() -> None:
    run_module(ARGUMENTS, lambda module: require_idle(module.params))


if __name__ == "__main__":
    main()
