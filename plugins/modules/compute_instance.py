#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: compute_instance
short_description: Create and remove MIG compute instances
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Manages the compute instances of one profile inside existing GPU instances. Others stay where they are.
  - Each compute instance is one device that a job can be given. A failed change is undone.
  - Where the GPU instance is missing, check mode assumes that an earlier task makes it, warns, and sets
    RV(provisional).
options:
  state:
    description:
      - V(present) wants at least one compute instance of O(profile) in each chosen GPU instance.
      - V(absent) removes those that match O(profile) and O(id), or all of them if neither is given.
    type: str
    choices: [present, absent]
    default: present
  gpu_instance:
    description: The GPU instances to work in, as the id of one, the name or size of their profile, or V(all).
    type: raw
    default: all
  profile:
    description:
      - A size (V(2c)), a name (V(2c.4g.40gb)), or the id that C(nvidia-smi mig -lcip) prints.
      - A name also narrows the choice to GPU instances of that profile.
      - With O(state=present) the default is the full size of each GPU instance.
    type: raw
  count:
    description: With O(state=present), exactly so many in each GPU instance. A surplus is removed, idle ones only.
    type: raw
  id:
    description: With O(state=absent), the id of the compute instance.
    type: raw
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig
  - slicewise.gpu.mig.changes
  - slicewise.gpu.mig.gpus
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
  - slicewise.gpu.run.writes
seealso:
  - module: slicewise.gpu.gpu_instance
  - module: slicewise.gpu.mig_layout
"""

EXAMPLES = r"""
- name: Split the empty 4g instance of GPU 0 in two
  slicewise.gpu.compute_instance:
    gpus: 0
    gpu_instance: 4g
    profile: 2c
    count: 2

- name: Remove every compute instance
  slicewise.gpu.compute_instance:
    gpus: all
    state: absent
"""

RETURN = r"""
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
from ..module_utils._core.mig.single_steps import set_compute_instances

ARGUMENTS = {
    **GPUS,
    **BUSY,
    **SHIPPED,
    **WRITES,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "gpu_instance": {"type": "raw", "default": "all"},
    "profile": {"type": "raw"},
    "count": {"type": "raw"},
    "id": {"type": "raw"},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: set_compute_instances(module.params, module.check_mode))


if __name__ == "__main__":
    main()
