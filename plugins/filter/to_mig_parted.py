# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: to_mig_parted
short_description: Describe a host's GPUs as a mig-parted config file
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - The format holds counts of compute instances. Positions, and GPU instances that are empty, are lost.
positional: label
options:
  _input:
    description: A host's C(ansible_facts.gpus).
    type: list
    elements: dict
    required: true
  label:
    description: The name of the config.
    type: str
    default: current
"""

EXAMPLES = r"""
- name: Save the present layout for mig-parted
  ansible.builtin.copy:
    content: "{{ ansible_facts.gpus | slicewise.gpu.to_mig_parted | to_nice_yaml }}"
    dest: /root/mig-config.yaml
    mode: "0644"
"""

RETURN = r"""
_value:
  description: The file's content, ready for C(to_nice_yaml).
  type: dict
"""

from typing import Any, Callable

from ..module_utils._core.base.errors import Invalid
from ..plugin_utils._filter_errors import as_filter_errors
from ..plugin_utils._mig_parted import config_from_facts


def to_mig_parted(gpus: Any, label: str = "current") -> dict[str, Any]:
    with as_filter_errors():
        try:
            return config_from_facts(gpus, label)
        except (KeyError, TypeError):
            raise Invalid("to_mig_parted takes a host's `ansible_facts.gpus`, from the gpu_facts module.") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"to_mig_parted": to_mig_parted}
