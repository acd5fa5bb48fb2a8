#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_summary
short_description: Serves the roles. Print and publish the outcome of a roll-out
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.rollout) role, whose variables it reads. It runs on the controller.
  - It publishes C(gpu_summary) and C(gpu_previous_layouts) as M(ansible.builtin.set_stats) does.
    After a plan it also publishes C(gpu_plan_digests), and writes C(gpu_plan_file).
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role rollout shows its use.
"""
RETURN = "# Only the roles read it."
