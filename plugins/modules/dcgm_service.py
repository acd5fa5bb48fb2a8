#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_service
short_description: Stop nvsm, DCGM and the exporter, and restore them
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - These services hold GPUs open, which keeps the driver from changing the mode or destroying instances.
  - What was stopped is recorded on the host first, so that a later run can restore it after a kill.
options:
  state:
    description:
      - V(stopped) stops those of O(units) that are active, and records them.
        It refuses if systemd would stop another active unit along with them, unless that is a part of nvsm.
      - V(restored) starts exactly the recorded units, whatever O(units) holds.
      - V(started) starts those of O(units) that are installed, except one that conflicts with a running unit.
    type: str
    choices: [stopped, restored, started]
    required: true
  units:
    description:
      - Systemd units, in the order of stopping. An alias counts once, and an absent unit is passed over.
      - The default is C(dcgm-exporter), C(nvidia-dcgm-exporter), C(nvsm), C(nvsm-api-gateway), C(nvsm-notifier),
        C(nvsm-core), C(nvsm-mqtt), C(dcgm) and C(nvidia-dcgm).
    type: list
    elements: str
  services:
    description: Used where O(units) is not given, so that one default serves the action group C(slicewise.gpu.mig).
    type: list
    elements: str
  protect:
    description: Has no effect here. It is accepted so that it can be a default of that action group.
    type: list
    elements: str
    default: []
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.changes
  - slicewise.gpu.run
requirements:
  - systemd
"""

EXAMPLES = r"""
- name: Find out whether the layout differs
  slicewise.gpu.mig_layout:
    layout: all-balanced
  check_mode: true
  register: rehearsal

- name: Change the layout with the monitors out of the way
  when: rehearsal is changed
  block:
    - name: Stop the monitors
      slicewise.gpu.dcgm_service:
        state: stopped

    - name: Apply the layout
      slicewise.gpu.mig_layout:
        layout: all-balanced
  always:
    - name: Start those that were running
      slicewise.gpu.dcgm_service:
        state: restored
"""

RETURN = r"""
units:
  description: The units that were stopped or started, or would be.
  returned: success
  type: list
  elements: str
  sample: [nvsm.service, nvidia-dcgm.service]
recorded:
  description: The units that O(state=restored) has yet to start.
  returned: success
  type: list
  elements: str
"""


from ..module_utils._ansible import BUSY, RUN, run_module
from ..module_utils._core.run.services import set_units

ARGUMENTS = {
    "state": {"type": "str", "choices": ["stopped", "restored", "started"], "required": True},
    "units": {"type": "list", "elements": "str"},
    **BUSY,
    **RUN,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: set_units(module.params, module.check_mode))


if __name__ == "__main__":
    main()
