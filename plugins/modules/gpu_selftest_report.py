#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_selftest_report
short_description: Serves the roles. Check a host for the selftest, and write the result
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the playbook C(slicewise.gpu.selftest), whose variables it reads. It runs on the controller.
  - The file is what a selftest is run for, so it is written in check mode too.
options:
  step:
    description:
      - V(check) refuses a host on which the selftest would change anything else. In check mode it writes the file.
      - V(write) writes the file after the trials.
    type: str
    choices: [check, write]
    required: true
  path:
    description: The file to write. Blank is C(gpu-selftest.json) in the working directory.
    type: path
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role gpu_selftest shows its use.
"""
RETURN = "# Only the roles read it."
