#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollback_plan
short_description: Serves the roles. Read the layouts that an earlier run published
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the playbook C(slicewise.gpu.rollback). It runs on the controller.
options:
  published:
    description: A job's artifacts, or only their C(gpu_previous_layouts), as data or as YAML or JSON text.
    type: raw
    required: true
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
- name: Read the previous layouts
  slicewise.gpu.rollback_plan:
    published: "{{ gpu_previous_layouts }}"
  run_once: true
"""

RETURN = r"""
layouts:
  description: By host, the variables that put it back.
  returned: success
  type: dict
"""
