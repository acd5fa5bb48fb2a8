#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_progress
short_description: Serves the roles. Keep the record of one host's way through a roll-out
version_added: 1.1.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.rollout) role, whose variables it reads. It runs on the controller.
options:
  event:
    description:
      - V(begin) chooses the participants to plan.
      - V(open) keeps their plans as the change begins.
      - V(require_idle) fails a host that is still busy after its drain.
      - V(reboot) takes a state's request for a reboot, or refuses it.
      - V(fail) notes the failure of O(step).
      - V(close) decides what became of the host.
      - V(fail_if_unconverged) fails a host that is short of its layout.
    type: str
    choices: [begin, open, require_idle, reboot, fail, close, fail_if_unconverged]
    required: true
  step:
    description: The step that failed.
    type: str
  cause:
    description: Why a reboot is needed, for the message of a refusal.
    type: str
  needed:
    description: Whether the reboot itself is needed. The steps around it are taken either way.
    type: bool
  decided:
    description: The PCI addresses of the GPUs whose slices are not to be put back after the reboot.
    type: list
    elements: str
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role rollout shows its use.
"""
RETURN = "# Only the roles read it."
