#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_report
short_description: Serves the roles. Write the fleet's report
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.fleet) role, whose variables it reads. It runs on the controller.
  - It publishes C(gpu_report) as M(ansible.builtin.set_stats) does. In check mode it writes no file.
options:
  path:
    description: The folder to write to. Blank is C(gpu-report) in the working directory.
    type: path
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."
