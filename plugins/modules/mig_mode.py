#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_mode
short_description: Turn MIG on or off
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Sets the MIG mode of NVIDIA GPUs and reads it back. A busy GPU is refused before any GPU is touched.
  - Where the driver cannot reset the GPU, as in many virtual machines, the mode stays pending and
    RV(reboot_required) is true. Asking for the current mode cancels a pending one.
options:
  state:
    description: The wanted mode.
    type: str
    choices: [enabled, disabled]
    default: enabled
  force:
    description: Destroy idle instances in order to disable MIG.
    type: bool
    default: false
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig
  - slicewise.gpu.mig.changes
  - slicewise.gpu.mig.gpus
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
notes:
  - Hopper and later GPUs boot with MIG off. The C(slicewise.gpu.mig) role installs a unit that restores the mode.
seealso:
  - module: slicewise.gpu.mig_layout
"""

EXAMPLES = r"""
- name: Enable MIG on the first two GPUs
  slicewise.gpu.mig_mode:
    gpus: 0-1
    state: enabled
  register: mode

- name: Reboot if the mode is still pending
  ansible.builtin.reboot:
  when: mode.reboot_required
"""

RETURN = r"""
reboot_required:
  description: Whether a mode is pending until the next boot. Check mode knows only of modes that are pending already.
  returned: success
  type: bool
msg:
  description: Why a mode is pending, with whatever holds the GPU.
  returned: when the driver was asked for a mode
  type: str
actions:
  description:
    - The driver writes that were made, or would be, GPU by GPU.
    - For a compute instance, C(start) is the position of its GPU instance.
  returned: success, and when a change was attempted
  type: list
  elements: dict
  sample: [{action: create_gpu_instance, gpu: 0, profile: 3g.40gb, start: 4}]
devices:
  description:
    - Every device of the host afterwards, as in M(slicewise.gpu.gpu_facts).
    - In check mode, what only the driver can assign is null.
  returned: success
  type: list
  elements: dict
provisional:
  description: Whether check mode had to assume something that the driver confirms only during the change.
  returned: success
  type: bool
reason:
  description: Why the module failed.
  returned: failure
  type: str
  choices: [invalid, busy, reboot_required, driver]
left:
  description: The steps that would still be needed to put the host back. Empty if undoing worked.
  returned: when a change was attempted and failed
  type: list
  elements: str
"""

from ..module_utils._ansible import BUSY, GPUS, SHIPPED, WRITES, run_module
from ..module_utils._core.mig.single_steps import set_mode

ARGUMENTS = {
    **GPUS,
    **BUSY,
    **SHIPPED,
    **WRITES,
    "state": {"type": "str", "choices": ["enabled", "disabled"], "default": "enabled"},
    "force": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: set_mode(module.params, module.check_mode))


if __name__ == "__main__":
    main()
