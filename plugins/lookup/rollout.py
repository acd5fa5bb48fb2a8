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
    choices: [triage, follows_failure, departure, arrival, mishap]
    required: true
"""

EXAMPLES = r"""
- name: Choose the hosts and the batches
  ansible.builtin.set_fact:
    _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'triage') }}"
"""

RETURN = r"""
_list:
  description: The hosts and batches, a boolean, or the record of the current host.
  type: list
  elements: raw
"""

from typing import Any, Callable

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.errors import GpuError
from ..plugin_utils._rollout import arrival, departure, follows_failure, mishap, triage


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[Any]:
        hostvars = variables["hostvars"]
        host = hostvars[variables["inventory_hostname"]]
        decisions: dict[str, Callable[[], Any]] = {
            "triage": lambda: triage(variables["ansible_play_hosts_all"], variables),
            "follows_failure": lambda: follows_failure(variables),
            "departure": lambda: departure(host, hostvars["localhost"]["_gpu_rollout"]["run"]),
            "arrival": lambda: arrival(host, variables["ansible_check_mode"]),
            "mishap": lambda: mishap(host, variables["ansible_failed_result"]),
        }
        try:
            return [decisions[term]() for term in terms]
        except GpuError as error:
            raise AnsibleLookupError(str(error)) from None
