#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_selftest
short_description: Serves the roles. Try the simulator's assumptions on one idle GPU, and put it back
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the playbook C(slicewise.gpu.selftest), which drains the host and stops its services first.
  - It destroys and makes again every slice of the GPU. In check mode it only reads.
options:
  gpu:
    description: The GPU's index, UUID or PCI address.
    type: raw
  state:
    description:
      - V(planned) only reads, and gives a status for whatever is wrong.
      - V(tested) runs the trials.
    type: str
    choices: [planned, tested]
    default: planned
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
attributes:
  check_mode:
    description: Can run in check mode, where it makes only the observations that need no write.
    support: full
  diff_mode:
    description: The GPU ends as it began, so there is no difference to show.
    support: none
"""

EXAMPLES = r"""
# The role gpu_selftest shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import BUSY, SHIPPED, WRITES, run_module
from ..module_utils._core.selftest.run import selftest

ARGUMENTS = {
    "gpu": {"type": "raw"},
    "state": {"type": "str", "choices": ["planned", "tested"], "default": "planned"},
    **BUSY,
    **SHIPPED,
    **WRITES,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: selftest(module.params, module.check_mode))


if __name__ == "__main__":
    main()
