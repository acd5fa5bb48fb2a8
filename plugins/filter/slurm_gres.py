# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: slurm_gres
short_description: Turn a host's GPU facts into the Gres= value of its Slurm node
description:
  - A MIG slice has its profile as its type, a whole GPU a short model name such as V(a100), and an AMD partition both,
    as in V(mi300x_cpx). A GPU with MIG on and no slices is left out.
  - With C(AutoDetect=nvml), Slurm gives each device the longest type that is part of its name. Where that would give
    a type to the wrong device, the device gets its full name in place of the short one. If O(types) is the cause, the
    filter fails.
version_added: 1.0.0
author:
  - The slicewise.gpu contributors (!UNKNOWN)
positional: types
options:
  _input:
    description: C(ansible_facts.gpus), from M(slicewise.gpu.gpu_facts).
    type: list
    elements: dict
    required: true
  types:
    description:
      - New names, by type or by product name. V(false) leaves those devices out. Pass the role's C(slurm_gres_types).
    type: dict
    default: {}
  autodetect:
    description: Whether the node uses C(AutoDetect=nvml). With a static C(gres.conf) a type can have any name.
    type: bool
    default: true
"""

EXAMPLES = r"""
node_line: "NodeName=gpu01 Gres={{ ansible_facts.gpus | slicewise.gpu.slurm_gres }}"
# NodeName=gpu01 Gres=gpu:a100:1,gpu:1g.10gb:7

renamed: "{{ ansible_facts.gpus | slicewise.gpu.slurm_gres({'1g.10gb': 'small'}, autodetect=false) }}"
# gpu:a100:1,gpu:small:7
"""

RETURN = r"""
_value:
  description: The value, which is empty for a host without devices.
  type: str
"""

from typing import Any, Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._core.base.values import boolean
from ..module_utils._core.slurm import gres
from ..plugin_utils._filter_errors import as_filter_errors


def slurm_gres(gpus: Any, types: Any = None, autodetect: Any = True) -> str:
    try:
        with as_filter_errors():
            devices = gres.typed_devices(list(gpus), gres.parse_renames(types), boolean(autodetect, "autodetect"))
            return gres.gres_value(devices)
    except (AttributeError, KeyError, TypeError) as error:
        raise AnsibleFilterError(f"slurm_gres takes ansible_facts.gpus, as gpu_facts gathers it ({error!r}).") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., str]]:
        return {"slurm_gres": slurm_gres}
