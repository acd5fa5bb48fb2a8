#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubernetes_node
short_description: Serves the roles. Take a Kubernetes node through one step of a change
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.kubernetes_node) role, whose variables it reads.
  - Its action plugin talks to the cluster from the controller. On the host it reads the GPUs and the kubelet's files.
requirements:
  - The Python package C(kubernetes) on the controller
options:
  step:
    description:
      - V(plan) changes nothing. V(drain) taints the node and pauses what holds its GPUs. V(revert) pauses again.
      - V(evict) evicts the pods in the way. V(vacate) makes sure that a reboot would end no pod.
      - V(rejoin) lets the GPU Operator's driver start after a reboot.
      - V(sync) resumes what was paused and confirms the node's devices. V(release) lifts our taint.
    type: str
    choices: [plan, drain, evict, vacate, rejoin, sync, revert, release]
    required: true
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role kubernetes_node shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import BUSY, RUN, SHIPPED, run_module
from ..module_utils._core.kubernetes.host import read_host

STEPS = ["plan", "drain", "evict", "vacate", "rejoin", "sync", "revert", "release"]
ARGUMENTS = {"step": {"type": "str", "required": True, "choices": STEPS}, **BUSY, **SHIPPED, **RUN}


def main() -> None:
    run_module(ARGUMENTS, lambda module: read_host(module.params, module.check_mode))


if __name__ == "__main__":
    main()
