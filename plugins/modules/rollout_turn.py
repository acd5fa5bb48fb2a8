#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_turn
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
      - V(admit) fails a host that is still busy after its drain.
      - V(fail) notes the failure of O(step).
      - V(close) decides what became of the host.
      - V(judge) fails a host that is short of its layout.
    type: str
    choices: [begin, open, admit, fail, close, judge]
    required: true
  step:
    description: The name of the step that failed.
    type: str
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
- name: Choose the participants
  slicewise.gpu.rollout_turn:
    event: begin
  register: _gpu_turn
"""

RETURN = r"""
members:
  description: The names of the host's participants.
  returned: unless O(event=judge)
  type: list
  elements: str
"""
