# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: rollout
short_description: Answer one question of a roll-out (serves the roles)
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.rollout) role, whose variables it reads. It is of no use in other playbooks.
options:
  _terms:
    description: The question, and for some questions a phase or a step.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Choose the hosts and the batches
  ansible.builtin.set_fact:
    _gpu_rollout: "{{ lookup('slicewise.gpu.rollout', 'decision') }}"
"""

RETURN = r"""
_list:
  description: The answer.
  type: list
  elements: raw
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.base.errors import GpuError
from ..plugin_utils._rollout.questions import QUESTIONS
from ..plugin_utils._variables import Variables


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[Any]:
        question, *subject = terms
        try:
            return QUESTIONS[question](Variables(variables, self._templar), *subject)
        except GpuError as error:
            raise AnsibleLookupError(str(error)) from None
