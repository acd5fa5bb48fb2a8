#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollback_plan
short_description: Serves the roles. Find the layouts from before an earlier run
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the playbook C(slicewise.gpu.rollback). It runs on the controller.
options:
  published:
    description: A job's artifacts, or only their C(gpu_previous_layouts), as data or as YAML or JSON text.
    type: raw
  run:
    description:
      - A run's id, or V(last). It wins over O(published).
      - The hosts have answered M(slicewise.gpu.gpu_history) for it.
    type: str
    version_added: 1.3.0
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role rollout shows its use.
"""
RETURN = "# Only the roles read it."
