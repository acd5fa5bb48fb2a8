#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_gres_host
short_description: Serves the roles. The steps of the slurm_gres role on a GPU node
description:
  - A part of the role C(slicewise.gpu.slurm_gres).
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  state:
    description:
      - V(planned) changes nothing and describes the node for M(slicewise.gpu.slurm_gres_controller).
      - V(stopped) stops slurmd, unless the host still runs a job step.
      - V(started) writes the node's lines in C(gres.conf) and installs their boot unit. After V(stopped) it also
        starts slurmd.
    type: str
    choices: [planned, stopped, started]
    required: true
  name:
    description: The Slurm name of this node. Required without O(from_variables).
    type: str
  from_variables:
    description: Take the options that are not given from the variables of the role.
    type: bool
    default: false
    version_added: 1.1.0
  host:
    description: The inventory name of this node.
    type: str
  settings:
    description:
      - The role's variables C(mode), C(types), C(cores), C(links), C(allow_unconfined) and C(node_options), each
        without its prefix.
    type: dict
    default: {}
  cluster:
    description:
      - The role's variables C(controller), C(config_dir), C(bin_dir), C(manage_include), C(take_over),
        C(config_tasks), C(other_gres_types), C(other_tres) and C(qos), each without its prefix.
    type: dict
    default: {}
  pacing:
    description:
      - The variables C(gpu_max_unavailable), C(gpu_slurm_timeout), C(gpu_slurm_keep_drained) and
        C(slurm_gres_register_timeout), so that the plan checks them.
    type: dict
    default: {}
  shared_config:
    description: Whether the node sees the controller's own configuration folder.
    type: bool
    default: false
  partitions:
    description: The role's C(slurm_gres_partitions).
    type: raw
  groups:
    description: The inventory groups of this node.
    type: list
    elements: str
    default: []
  changing:
    description: Whether the devices are about to change.
    type: bool
    default: false
  planned_gpus:
    description: The GPUs that change, as they will be, in the shape of the facts.
    type: list
    elements: dict
  layout:
    description: The node's MIG layout. With C(on_demand) the node gets a placeholder, and without a layout that stays.
    type: raw
    version_added: 1.2.0
  include_text:
    description: The controller's C(slicewise.conf), for a node that needs its own copy.
    type: str
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
- name: Describe the node
  slicewise.gpu.slurm_gres_host:
    state: planned
    name: gpu01
    host: "{{ inventory_hostname }}"
    cluster:
      controller: head
  register: described
"""

RETURN = r"""
report:
  description: What the controller needs to know, or a C(problem). Its other keys may change between releases.
  type: dict
  returned: when O(state=planned)
started:
  description: When slurmd was started, in seconds since 1970, or null if it was left running.
  type: int
  returned: when O(state=started)
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import SHIPPED, TURN, run_module
from ..module_utils._core.slurm import node


def set_state(module: AnsibleModule) -> dict[str, Any]:
    step = {"planned": node.plan, "stopped": node.stop, "started": node.start}[module.params["state"]]
    return step(module.params, module.check_mode)


def main() -> None:
    argument_spec = {
        "state": {"type": "str", "choices": ["planned", "stopped", "started"], "required": True},
        "name": {"type": "str"},
        "from_variables": {"type": "bool", "default": False},  # The action plugin acts on it.
        "host": {"type": "str"},
        "settings": {"type": "dict", "default": {}},
        "cluster": {"type": "dict", "default": {}},
        "pacing": {"type": "dict", "default": {}},
        "shared_config": {"type": "bool", "default": False},
        "partitions": {"type": "raw"},
        "groups": {"type": "list", "elements": "str", "default": []},
        "changing": {"type": "bool", "default": False},
        "planned_gpus": {"type": "list", "elements": "dict"},
        "layout": {"type": "raw"},
        "include_text": {"type": "str"},
        **SHIPPED,
        **TURN,
    }
    run_module(argument_spec, set_state, required_if=[("state", "planned", ["host"])], required_by={"state": "name"})


if __name__ == "__main__":
    main()
