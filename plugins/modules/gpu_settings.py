#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_settings
short_description: Set persistence, the power limit, the compute mode and ECC of NVIDIA GPUs
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Checks every value against each GPU's own limits before the first write, reads each write back, and undoes all of
    them if one fails.
  - A compute mode other than V(default) is refused on a GPU that is busy or has MIG on.
  - ECC changes at the next reboot. This module only requests it. The role of the same name also reboots.
options:
  settings:
    description:
      - A map for every GPU, or a list of maps. The last one that matches a GPU decides each key, and a key that is left
        out is left alone.
      - C(persistence) and C(ecc) are true or false. C(power_limit_w) is a number of watts, or V(default).
        C(compute_mode) is V(default), V(exclusive_process) or V(prohibited).
      - C(gpus), C(model), C(pci_id) and C(optional) choose GPUs as in O(slicewise.gpu.mig_layout#module:layout).
      - A power limit of your own needs persistence, or the driver forgets it once the GPU is idle.
    type: raw
    required: true
  persist:
    description:
      - Whether C(slicewise-settings.service) restores exactly these settings at boot. V(false) removes that unit.
      - By default the unit is left as it is.
    type: bool
  planned:
    description: Filled in by the role, with the coming MIG modes and the boot record of its plan. Do not set it.
    type: dict
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
"""

EXAMPLES = r"""
- name: Cap every GPU, and give the H200s their full power
  slicewise.gpu.gpu_settings:
    settings:
      - {persistence: true, power_limit_w: 300}
      - {model: "*H200*", power_limit_w: default}
    persist: true
"""

RETURN = r"""
actions:
  description: The writes in their order, each with C(gpu), C(setting), C(before) and C(after).
  returned: success
  type: list
  elements: dict
previous_settings:
  description: A value for O(settings) that brings back what was in force.
  returned: success
  type: list
  elements: dict
reboot_required:
  description: Whether ECC differs until the next reboot.
  returned: success
  type: bool
reason:
  description: The kind of failure.
  returned: failure
  type: str
  choices: [invalid, busy, driver]
"""

from ..module_utils._ansible import BUSY, SHIPPED, WRITES, run_module
from ..module_utils._core.settings.converge import apply_settings

ARGUMENTS = {
    "settings": {"type": "raw", "required": True},
    "persist": {"type": "bool"},
    "planned": {"type": "dict"},
    **BUSY,
    **SHIPPED,
    **WRITES,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: apply_settings(module.params, module.check_mode))


if __name__ == "__main__":
    main()
