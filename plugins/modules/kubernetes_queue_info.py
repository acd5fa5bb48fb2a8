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

EXAMPLES = "# The role kubernetes_node shows its use."

RETURN = r"""
jobs:
  description: The Pending pods that ask for slices, each with what it needs and with a position in RV(places).
  returned: success
  type: list
  elements: dict
places:
  description: The sets of nodes that the pods' selectors, affinities and tolerations allow.
  returned: success
  type: list
  elements: list
nodes:
  description: What each node has left, by its name. With no pod waiting, only the nodes that the collection holds.
  returned: success
  type: dict
"""
