# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: fit_capacity
short_description: Find the MIG layouts that meet a fleet's demand with the least disruption
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - No busy device is touched. The layouts destroy the fewest instances, then change the fewest hosts and GPUs.
  - If the demand cannot be met, the filter fails and says what is short and how much would fit.
positional: demand
options:
  _input:
    description: Each host's C(ansible_facts.gpus), by host name. C(hostvars) will do.
    type: dict
    required: true
  demand:
    description: The least number of slices by profile, busy ones included. A bare size is resolved on each GPU.
    type: raw
    required: true
  allow_split:
    description:
      - Where idle GPUs with MIG off may be split.
      - V(true) for everywhere, a list of hosts, or a mapping from hosts to V(true) or to a value for C(gpus).
    type: raw
    default: false
  protect:
    description: UUIDs of slices or GPUs that count as busy even when idle. Nothing on a protected GPU changes.
    type: list
    elements: str
    default: []
requirements:
  - highspy on the controller
"""

EXAMPLES = r"""
- name: Plan for forty small slices and six large ones
  ansible.builtin.set_fact:
    plan: "{{ hostvars | slicewise.gpu.fit_capacity({'1g': 40, '3g.40gb': 6}, allow_split=groups.spare) }}"
  run_once: true

- name: Change the hosts that the plan lists
  slicewise.gpu.mig_layout:
    layout: "{{ plan.layouts[inventory_hostname] }}"
  when: inventory_hostname in plan.layouts
"""

RETURN = r"""
_value:
  description: The plan.
  type: dict
  contains:
    layouts:
      description: For each host that changes, a layout of the GPUs that change.
      type: dict
    destroyed:
      description: The number of GPU instances that applying the layouts destroys.
      type: int
"""

from typing import Any, Callable

from ansible.utils.display import Display

from ..plugin_utils._capacity.planning import UNPROVEN, plan_fleet
from ..plugin_utils._filter_errors import as_filter_errors


def fit_capacity(fleet: Any, demand: Any, allow_split: Any = False, protect: Any = None) -> dict[str, Any]:
    with as_filter_errors():
        plan = plan_fleet(fleet, demand, allow_split, protect)
    if not plan.is_proven:
        Display().warning(UNPROVEN)
    return {"layouts": plan.layouts, "destroyed": plan.destroyed}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"fit_capacity": fit_capacity}
