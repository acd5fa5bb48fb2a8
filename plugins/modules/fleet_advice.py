#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_advice
short_description: Serves the roles. Advise on layouts from the fleet's history
description:
  - A part of the role C(slicewise.gpu.fleet), for the playbook C(slicewise.gpu.advise).
  - It runs on the controller, and reads that role's variables.
  - It publishes C(gpu_advice) as M(ansible.builtin.set_stats) does. In check mode it writes no file.
version_added: 1.4.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  step:
    description: V(sources) says whom to ask for history, and V(write) advises from their answers.
    type: str
    choices: [sources, write]
    default: write
  path:
    description: The folder to write to. Blank is C(gpu-advice) in the working directory.
    type: path
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."
