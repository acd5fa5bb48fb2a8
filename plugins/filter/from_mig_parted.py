# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: from_mig_parted
short_description: Turn one label of a mig-parted config file into a layout
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Device filters, counts of compute instances and indexes that a host lacks mean what they mean to mig-parted.
  - A malformed device filter, which mig-parted lets match nothing, is an error.
positional: label
options:
  _input:
    description:
      - The config file, parsed or as text. The config may lie inside another document, such as a ConfigMap or the
        values of a Helm chart.
    type: raw
    required: true
  label:
    description:
      - The label to take. It can be left out if the file has only one. Where several configs in the file have it,
        write the config's name and a colon before it.
    type: str
"""

EXAMPLES = r"""
- name: Apply a mig-parted config
  slicewise.gpu.mig_layout:
    layout: "{{ lookup('ansible.builtin.file', 'config.yaml') | from_yaml | slicewise.gpu.from_mig_parted('lab') }}"
"""

RETURN = r"""
_value:
  description: Layout entries.
  type: list
  elements: dict
"""

from typing import Any, Callable

from ..plugin_utils._filter_errors import as_filter_errors
from ..plugin_utils._mig_parted import layout_from_config


def from_mig_parted(config: Any, label: Any = None) -> list[dict[str, Any]]:
    with as_filter_errors():
        return layout_from_config(config, label)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"from_mig_parted": from_mig_parted}
