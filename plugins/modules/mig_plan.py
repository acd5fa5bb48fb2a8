#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_plan
short_description: Serves the roles. Compare a host with what the mig role wants of it
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Checks the layout, the boot unit and the record of stopped services in one run, and changes nothing.
  - What it finds is returned as RV(status). It is the first step of the C(slicewise.gpu.mig) role.
options:
  layout:
    description: As O(slicewise.gpu.mig_layout#module:layout). With no layout at all the GPUs are not looked at.
    type: raw
  from_variables:
    description:
      - Take the layout, O(persist), O(on_busy), O(protect) and O(services) from the variables of the
        C(slicewise.gpu.mig) role, where those are set.
    type: bool
    default: false
  persist:
    description: Whether the boot unit is wanted.
    type: bool
    default: true
  on_busy:
    description: As O(slicewise.gpu.mig_layout#module:on_busy).
    type: str
    choices: [fail, wait, skip]
    default: fail
  timeout:
    description: Seconds to wait with O(on_busy=wait).
    type: int
    default: 0
  describe:
    description: Also return RV(gpus) and RV(planned_gpus). Where it is not given, RV(chains) turns it on.
    type: bool
    default: false
  brief:
    description: Leave out RV(actions) and RV(planned_layout), and do not turn on O(describe).
    type: bool
    default: false
    version_added: 1.1.0
  settings:
    description: Filled in with O(from_variables), so that the same run plans C(gpu_settings). Do not set it.
    type: dict
    version_added: 1.2.0
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
- name: Look for drift
  slicewise.gpu.mig_plan:
    layout: all-balanced
  register: plan
  failed_when: plan.status != 'converged'
"""

RETURN = r"""
status:
  description: The finding. V(broken) covers the driver, missing GPUs and unreadable records.
  returned: always
  type: str
  choices: [converged, differs, busy, invalid, broken]
chains:
  description: With O(from_variables), whether the host's variables chain another role into C(slicewise.gpu.apply).
  returned: always
  type: bool
summary:
  description: The finding in one line.
  returned: always
  type: str
drift:
  description:
    - Which of V(layout), V(names), V(boot) and V(services) differ.
    - V(interrupted) after a run that was, V(lost) while a GPU is to be put back, and V(rival) for NVIDIA's boot unit.
  returned: when the host was planned
  type: list
  elements: str
disruptive:
  description: Whether modes or instances have to change.
  returned: when the host was planned
  type: bool
waitable:
  description: Whether the layout can be reached once the jobs in the way have ended.
  returned: when the host was planned
  type: bool
actions:
  description: As RV(slicewise.gpu.mig_layout#module:actions). On a busy host, the plan for when it is free.
  returned: when the host was planned
  type: list
  elements: dict
changing_gpus:
  description: Indexes of the GPUs that RV(actions) change.
  returned: when the host was planned
  type: list
  elements: int
busy_gpus:
  description: Indexes of the GPUs on which something busy is in the way.
  returned: when the host was planned
  type: list
  elements: int
in_the_way:
  description: The fewest pods whose end would free a busy host, as holders. Empty if that would not be enough.
  returned: when RV(status=busy)
  type: list
  elements: dict
  version_added: 1.2.0
mode_changes:
  description: The PCI addresses of the GPUs to be C(enabled) and C(disabled).
  returned: when the host was planned
  type: dict
entries:
  description: The wanted layout as a list of entries. Empty if none is set.
  returned: when the host was planned
  type: list
  elements: dict
previous_layout:
  description: The present layout of the GPUs that differ, with positions.
  returned: when RV(disruptive) is true
  type: list
  elements: dict
planned_layout:
  description: A layout that gives the planned state of each GPU that O(layout) covers, with positions.
  returned: when RV(disruptive) is true
  type: list
  elements: dict
gpus:
  description: The GPUs as in M(slicewise.gpu.gpu_facts), without sensors, links and processes.
  returned: with O(describe) and a layout
  type: list
  elements: dict
planned_gpus:
  description: The same, as they will be.
  returned: with O(describe) and a layout
  type: list
  elements: dict
on_demand:
  description: The names of the C(on_demand) profiles of each GPU that has some, by PCI address.
  returned: when the host was planned
  type: dict
  version_added: 1.2.0
setbacks:
  description: The C(count), C(seconds_since), C(run), C(reason) and C(gpus) of the newest changes that failed.
  returned: when the host was planned
  type: dict
  version_added: 1.3.0
schedulers_here:
  description: The schedulers that hand out the host's GPUs, if any GPU has C(on_demand).
  returned: with O(describe)
  type: list
  elements: str
  version_added: 1.3.0
excluded_gpus:
  description: Indexes of the GPUs that are out of service.
  returned: with O(describe) and a layout
  type: list
  elements: int
  version_added: 1.2.0
"""

from ..module_utils._ansible import BUSY, SHIPPED, TURN, run_module
from ..module_utils._core.mig.first_plan import plan_host

ARGUMENTS = {
    "settings": {"type": "dict"},
    **BUSY,
    **SHIPPED,
    **TURN,
    "layout": {"type": "raw"},
    "from_variables": {"type": "bool", "default": False},  # The action plugin acts on it.
    "persist": {"type": "bool", "default": True},
    "on_busy": {"type": "str", "choices": ["fail", "wait", "skip"], "default": "fail"},
    "timeout": {"type": "int", "default": 0},
    "describe": {"type": "bool", "default": False},
    "brief": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: plan_host(module.params))


if __name__ == "__main__":
    main()
