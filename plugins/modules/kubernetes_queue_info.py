#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubernetes_queue_info
short_description: Serves the roles. List the pods that wait for a slice
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.kubernetes_node) role, whose variables it reads. It runs on the controller.
requirements:
  - The Python package C(kubernetes) on the controller
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role kubernetes_node shows its use.
"""
RETURN = "# Only the roles read it."
