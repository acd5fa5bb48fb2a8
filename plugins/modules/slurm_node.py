#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node
short_description: Drain a Slurm node, wait until it is empty, and give it back
description:
  - Only a drain that this module made is ever released, also in a later run. A node that somebody else has drained,
    before or meanwhile, stays drained and keeps their reason, even if a failed registration has overwritten it.
  - The module runs C(scontrol) and C(squeue), and records its drains in C(/var/lib/slicewise/slurm-drains.json).
    Delegate every call for a cluster to the same host, normally its controller. Without that record, a drain
    is somebody else's, whatever its reason.
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  name:
    description: The Slurm name of one node.
    type: str
    required: true
  state:
    description:
      - V(drained) stops new jobs from starting on the node.
      - V(empty) also waits until its running, suspended and completing jobs have left. When O(timeout) runs out it
        fails with RV(reason=busy), and the node keeps draining.
      - V(registered) changes nothing, and waits until Slurm has accepted the node with the GPUs of O(gres).
      - V(undrained) gives the node back as it was found.
    type: str
    choices: [drained, empty, registered, undrained]
    required: true
  reason:
    description: The reason that Slurm shows for our drain. Line breaks become spaces, and it is cut at 1000 characters.
    type: str
    default: "slicewise: changing GPUs"
  timeout:
    description: Seconds to wait for the jobs to leave, or for the registration that O(gres) asks for.
    type: int
    default: 3600
  max_unavailable:
    description: Fail with RV(reason=busy) if this module already holds so many other nodes drained or reserved.
    type: int
  only_idle:
    description:
      - With O(state=drained) or O(state=empty), never wait. Fail with RV(reason=busy), and leave the node as it is, if
        it has a job or is out of service for another reason than O(reason).
    type: bool
    default: false
    version_added: 1.2.0
  reserve_as:
    description:
      - With O(state=drained) or O(state=empty), never wait. A node with jobs is reserved for 25 hours from the time at
        which their limits end, and the module fails with RV(reason=busy) and that time. A later call moves the
        reservation, or drains the node if it is empty.
      - With O(state=undrained), also remove the reservation that was made under this word.
    type: str
    version_added: 1.4.0
  gres:
    description:
      - With O(state=registered) or O(state=undrained), first wait until the node has registered, and fail unless
        Slurm accepted it with the GPUs of this C(Gres=) value. The node then stays drained.
    type: str
  started_after:
    description: With O(gres), count only a slurmd that started at or after this Unix time, by its own clock.
    type: int
  config_dir:
    description: The folder of C(slurm.conf), if Slurm's programs do not find it by themselves.
    type: str
    version_added: 1.1.0
  bin_dir:
    description: The folder of Slurm's programs, if they are not on E(PATH).
    type: str
    version_added: 1.1.0
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.changes
"""

EXAMPLES = r"""
- name: Wait for the node's jobs to finish
  slicewise.gpu.slurm_node:
    name: "{{ inventory_hostname_short }}"
    state: empty
    reason: firmware update
    timeout: 7200
  delegate_to: head

- name: Give the node back once Slurm has accepted its GPUs
  slicewise.gpu.slurm_node:
    name: "{{ inventory_hostname_short }}"
    state: undrained
    gres: "{{ ansible_facts.gpus | slicewise.gpu.slurm_gres }}"
    timeout: 120
  delegate_to: head
"""

RETURN = r"""
node:
  description: The node afterwards, with its C(name), C(state), C(reason) and C(gres).
  type: dict
  returned: success
  sample: {name: gpu01, state: [IDLE, DRAIN], reason: firmware update, gres: "gpu:1g.10gb:7"}
ours:
  description: Whether the node is now drained by this module.
  type: bool
  returned: success
jobs:
  description: The ids of the jobs on the node.
  type: list
  elements: str
  returned: success, and when the wait runs out
empty:
  description: Whether no job is left on the node, not even one that is completing.
  type: bool
  returned: success
  version_added: 1.4.0
reason:
  description: The kind of failure, one of V(invalid), V(busy) and V(driver).
  type: str
  returned: failure
"""


from ..module_utils._ansible import run_module
from ..module_utils._core.slurm import drains


def main() -> None:
    argument_spec = {
        "name": {"type": "str", "required": True},
        "state": {"type": "str", "choices": ["drained", "empty", "registered", "undrained"], "required": True},
        "reason": {"type": "str", "default": "slicewise: changing GPUs"},
        "timeout": {"type": "int", "default": 3600},
        "max_unavailable": {"type": "int"},
        "only_idle": {"type": "bool", "default": False},
        "reserve_as": {"type": "str"},
        "gres": {"type": "str"},
        "started_after": {"type": "int"},
        "config_dir": {"type": "str"},
        "bin_dir": {"type": "str"},
    }
    run_module(
        argument_spec,
        lambda module: drains.set_state(module.params, module.check_mode),
        required_if=[("state", "registered", ["gres"])],
    )


if __name__ == "__main__":
    main()
