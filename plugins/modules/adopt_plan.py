#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: adopt_plan
short_description: Serves the roles. Write the fleet as it is, as an inventory file
version_added: 1.1.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.fleet) role, whose results it reads. It runs on the controller.
  - It publishes C(gpu_adopted) as M(ansible.builtin.set_stats) does. In check mode it writes no file.
options:
  step:
    description: V(find_clusters) names the controller of each Slurm cluster, and V(write) writes the file.
    type: str
    choices: [find_clusters, write]
    required: true
  path:
    description: The inventory file to write. Blank is C(gpu-adopted.yml) in the working directory.
    type: path
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."
