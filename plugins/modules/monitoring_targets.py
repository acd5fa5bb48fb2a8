#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: monitoring_targets
short_description: Serves the roles. Write Prometheus's GPU targets and planned slice counts
version_added: 1.0.0
description:
  - A step of the role C(monitoring). It writes C(prometheus/targets.json) and C(prometheus/rules/layout.yml).
  - What it is told of a host is remembered in C(hosts.json), so a host that is down stays a target.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
options:
  path:
    description: The folder of the role's files.
    type: path
    required: true
  hosts:
    description: News of hosts. An option that is left out keeps its last value.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The inventory name, which becomes the label C(host).
        type: str
        required: true
      address:
        description: Where Prometheus reaches the host. Empty means that it is not scraped.
        type: str
      nvidia_port:
        description: The port of dcgm-exporter.
        type: int
      amd_port:
        description: The port of AMD's exporter.
        type: int
      vendors:
        description: The vendors of the host's GPUs. Until they are known, V(nvidia) is assumed.
        type: list
        elements: str
        choices: [nvidia, amd]
      amd_exporter:
        description: Whether the host has AMD's exporter.
        type: bool
      slices:
        description: The number of GPU instances in the layout, by GPU index.
        type: dict
      names:
        description: The named slices.
        type: list
        elements: dict
        version_added: 1.2.0
        suboptions:
          name:
            description: The slice's name, which becomes the label C(name).
            type: str
            required: true
          gpu:
            description: The index of its GPU.
            type: int
            required: true
          gpu_instance_id:
            description: The driver's id of its GPU instance.
            type: int
            required: true
  keep:
    description:
      - The hosts that may be targets; all others are forgotten.
      - Without it, only hosts that are already known are updated.
    type: list
    elements: str
"""

EXAMPLES = r"""
# The role monitoring shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.monitoring.files import update

NAME = {
    "name": {"type": "str", "required": True},
    "gpu": {"type": "int", "required": True},
    "gpu_instance_id": {"type": "int", "required": True},
}
HOST = {
    "name": {"type": "str", "required": True},
    "address": {"type": "str"},
    "nvidia_port": {"type": "int"},
    "amd_port": {"type": "int"},
    "vendors": {"type": "list", "elements": "str", "choices": ["nvidia", "amd"]},
    "amd_exporter": {"type": "bool"},
    "slices": {"type": "dict"},
    "names": {"type": "list", "elements": "dict", "options": NAME},
}
ARGUMENTS = {
    "path": {"type": "path", "required": True},
    "hosts": {"type": "list", "elements": "dict", "required": True, "options": HOST},
    "keep": {"type": "list", "elements": "str"},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: update(module.params, module.check_mode))


if __name__ == "__main__":
    main()
