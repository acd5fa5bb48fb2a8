#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rebalance_plan
short_description: Serves the roles. Choose the idle slices to reshape for the jobs that wait
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the playbook C(slicewise.gpu.rebalance), whose variables it reads. It runs on the controller.
  - It publishes C(gpu_rebalance) as M(ansible.builtin.set_stats) does.
options:
  step:
    description:
      - V(begin) keeps other passes off the hosts, and finds the queues to read.
      - V(choose) finds the hosts to read, once the queues have been.
      - V(plan) gives the hosts to change their layouts, once they have been read.
    type: str
    choices: [begin, choose, plan]
    required: true
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."
