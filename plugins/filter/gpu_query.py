# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: gpu_query
short_description: Ask about the devices of a fleet with JMESPath
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - The expression runs over a list with one row for each device, which is a slice or a whole GPU.
  - A row has the device's C(uuid), C(name), C(profile), C(size), C(selector), C(memory_mib), C(busy), C(state),
    C(memory_used_mib), C(gpu_instance_id), C(compute_instance_id) and C(render_node).
  - It also has its C(host), and its GPU's C(vendor), C(gpu) (the index), C(model), C(gpu_uuid), C(pci_address),
    C(serial), C(driver_version), C(numa_node), C(utilization_percent), C(temperature_c), C(power_w) and
    C(gpu_processes).
  - C(profile) is null for a whole GPU. C(size) is a MIG profile without its memory and suffix, such as V(3g) or
    V(1c.3g). C(state) is V(idle), V(busy) or V(unknown), where C(busy) is false, true or null.
  - C(gpu_processes) names the processes anywhere on the GPU as C(ps -e) does, with at most 15 characters each.
  - C(starts_with), C(ends_with) and C(contains) are false for null, such as the profile of a whole GPU.
positional: expression
options:
  _input:
    description: Each host's C(ansible_facts.gpus), by host name. C(hostvars) will do.
    type: dict
    required: true
  expression:
    description: A JMESPath expression.
    type: str
    required: true
requirements:
  - jmespath on the controller
"""

EXAMPLES = r"""
- name: Show the UUIDs of the idle 3g slices
  ansible.builtin.debug:
    msg: "{{ hostvars | slicewise.gpu.gpu_query(question) }}"
  vars:
    question: "[?size == '3g' && state == 'idle'].uuid"
  run_once: true
"""

RETURN = r"""
_value:
  description: The value of the expression.
  type: any
"""

from typing import Any, Callable

from ansible.utils.unsafe_proxy import wrap_var

from ..plugin_utils._filter_errors import as_filter_errors
from ..plugin_utils._query import query


def gpu_query(fleet: Any, expression: Any) -> Any:
    with as_filter_errors():
        # Anyone on a host can name a process, and before ansible-core 2.19 unmarked text is taken for a template.
        return wrap_var(query(fleet, expression))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"gpu_query": gpu_query}
