#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_instance
short_description: Create and remove MIG GPU instances
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Manages the GPU instances of one profile. Instances of other profiles stay where they are.
  - A new instance goes where it leaves room for the largest further one. A failed change is undone.
  - Where MIG is off, check mode assumes that an earlier task turns it on, warns, and sets RV(provisional).
options:
  state:
    description:
      - V(present) wants at least one instance of O(profile) on each GPU. MIG must be on.
      - V(absent) removes the instances that match all of O(profile), O(start) and O(id) that are given.
    type: str
    choices: [present, absent]
    default: present
  profile:
    description:
      - A name (V(3g.40gb)), the id that C(nvidia-smi mig -lgip) prints, or a size (V(3g)), resolved on each GPU.
      - Required with O(state=present).
    type: raw
  count:
    description: With O(state=present), exactly so many on each GPU. A surplus is removed, idle ones only.
    type: raw
  start:
    description: The position of the instance, in the driver's placement units.
    type: raw
  id:
    description: With O(state=absent), the id of the GPU instance.
    type: raw
  compute:
    description: Give one full-size compute instance to each matching instance that has none.
    type: bool
    default: false
  force:
    description: Remove an instance together with its idle compute instances.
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
seealso:
  - module: slicewise.gpu.compute_instance
  - module: slicewise.gpu.mig_layout
"""

EXAMPLES = r"""
- name: Have two usable 3g slices on GPU 0
  slicewise.gpu.gpu_instance:
    gpus: 0
    profile: 3g
    count: 2
    compute: true

- name: Remove the instance at position 4
  slicewise.gpu.gpu_instance:
    gpus: 0
    start: 4
    state: absent
    force: true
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
created:
  description: The GPU instances that this call made. Check mode cannot know their C(id), and gives null.
  returned: success
  version_added: 1.1.0
  type: list
  elements: dict
  sample: [{gpu: 0, id: 2, profile: 3g.40gb, start: 4}]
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
from ..module_utils._core.mig.single_steps import set_instances

ARGUMENTS = {
    **GPUS,
    **BUSY,
    **SHIPPED,
    **WRITES,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "profile": {"type": "raw"},
    "count": {"type": "raw"},
    "start": {"type": "raw"},
    "id": {"type": "raw"},
    "compute": {"type": "bool", "default": False},
    "force": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: set_instances(module.params, module.check_mode))


if __name__ == "__main__":
    main()
