#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_group
short_description: Manage a DCGM group by name
version_added: 1.0.0
description:
  - Keeps exactly one DCGM group of a name, holding exactly the given GPUs or slices. Works with DCGM 3 and 4.
  - An existing group keeps its id, and any switches or CPUs in it. Further groups of the same name are deleted.
  - DCGM forgets its groups when it restarts. For groups that last, use C(dcgm_groups) of the role C(dcgm).
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
options:
  name:
    description: The name of the group.
    type: str
    required: true
  state:
    description: Whether the group exists.
    type: str
    choices: [present, absent]
    default: present
  gpus:
    description:
      - V(all), or indexes, UUIDs and PCI addresses, as a list or as text such as V(0,2) and V(0-3).
      - Without O(devices), these GPUs are the members.
    type: raw
    default: all
  devices:
    description:
      - The members among the devices of O(gpus), as a list or as text.
      - Each item is a selector (V(0:1), or V(0) for a GPU), a UUID, a profile (V(1g.10gb) or V(1g)), or V(all) for
        every slice and every unpartitioned GPU. An item that matches nothing is an error.
    type: raw
"""

EXAMPLES = r"""
- name: Group two GPUs
  slicewise.gpu.dcgm_group:
    name: training
    gpus: 0-1

- name: Group the smallest slices of GPU 2
  slicewise.gpu.dcgm_group:
    name: notebooks
    gpus: [2]
    devices: [1g]

- name: Delete a group
  slicewise.gpu.dcgm_group:
    name: training
    state: absent
"""

RETURN = r"""
id:
  description: The id for C(dcgmi -g). Null if the group is absent, or would only be created.
  returned: success
  type: int
  sample: 2
members:
  description: The GPUs and slices in the group.
  returned: success
  type: list
  elements: dict
  sample: [{entity: GPU_I 7, selector: "1:0", uuid: MIG-5c89852c-d268-c3f3-1b07-005d5ae1dc3f, profile: 1g.10gb}]
actions:
  description: What was done, or would be.
  returned: success
  type: list
  elements: str
  sample: [create group notebooks, add GPU_I 7 to group notebooks]
"""


from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.dcgm.groups import set_state

ARGUMENTS = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "gpus": {"type": "raw", "default": "all"},
    "devices": {"type": "raw"},
    **SHIPPED,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: set_state(module.params, module.check_mode))


if __name__ == "__main__":
    main()
