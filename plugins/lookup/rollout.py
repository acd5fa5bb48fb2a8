# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: rollout
short_description: Take one decision of a roll-out
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.rollout) role, whose variables it reads. It is of no use in other playbooks.
options:
  _terms:
    description: The decision.
    type: list
    elements: str
    choices: [triage, departure, arrival, mishap]
    required: true
"""

EXAMPLES = r"""
- name: Choose the hosts and the batches
  ansible.builtin.set_fact:
    _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'triage') }}"
"""

RETURN = r"""
_list:
  description: The hosts and batches for V(triage), and otherwise the record of the current host.
  type: list
  elements: dict
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import GpuError
from ..plugin_utils._rollout import arrival, departure, mishap, triage


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[dict[str, Any]]:
        hostvars = variables["hostvars"]
        host = hostvars[variables["inventory_hostname"]]
        decisions = {
            "triage": lambda: triage(variables["ansible_play_hosts_all"], variables),
            "departure": lambda: departure(host, hostvars["localhost"]["_gpu_rollout"]["run"]),
            "arrival": lambda: arrival(host, variables["ansible_check_mode"]),
            "mishap": lambda: mishap(host, variables["ansible_failed_result"]),
        }
        try:
            return [decisions[term]() for term in terms]
        except GpuError as error:
            raise AnsibleLookupError(str(error)) from None
