#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_install_info
short_description: Serves the roles. Choose the DCGM packages and repository for a host
version_added: 1.0.0
description:
  - The first step of the role C(dcgm). It refuses, before anything is installed, what cannot work on this host.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
options:
  version:
    description: The major version of DCGM.
    type: int
    choices: [3, 4]
    default: 4
  exporter:
    description: How dcgm-exporter is to run.
    type: str
    choices: [package, container, none]
    default: package
  exporter_port:
    description: The port that must be free for the exporter. Without it, no exporter of the site is looked for.
    type: int
  exporter_address:
    description: The address that the exporter is to listen on. Empty means all.
    type: str
    default: ""
  repository:
    description: The folder that holds C(DISTRIBUTION/ARCHITECTURE). Empty means the host's own repositories.
    type: str
    required: true
  groups:
    description: Groups, each with the options C(name), C(gpus) and C(devices) of M(slicewise.gpu.dcgm_group).
    type: list
    elements: dict
    default: []
  allow_daemon_reload:
    description: Go on even if C(systemctl daemon-reload) would take the GPUs from running containers.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Choose the packages
  slicewise.gpu.dcgm_install_info:
    repository: https://mirror.example.org/cuda
  register: choice
"""

RETURN = r"""
has_gpus:
  description: Whether the host has an NVIDIA GPU.
  returned: success
  type: bool
installed:
  description: Whether DCGM, the exporter and its unit are there already.
  returned: when the host has an NVIDIA GPU
  type: bool
packages:
  description: The packages that suit the driver and the GPUs.
  returned: when the host has an NVIDIA GPU
  type: list
  elements: str
repository_url:
  description: The repository for the host's distribution and architecture.
  returned: when the host has an NVIDIA GPU
  type: str
key_url:
  description: Where NVIDIA keeps that repository's signing key.
  returned: when the host has an NVIDIA GPU
  type: str
"""


from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.dcgm.packages import install_info

ARGUMENTS = {
    "version": {"type": "int", "choices": [3, 4], "default": 4},
    "exporter": {"type": "str", "choices": ["package", "container", "none"], "default": "package"},
    "exporter_port": {"type": "int"},
    "exporter_address": {"type": "str", "default": ""},
    "repository": {"type": "str", "required": True},
    "groups": {"type": "list", "elements": "dict", "default": []},
    "allow_daemon_reload": {"type": "bool", "default": False},
    **SHIPPED,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: install_info(module.params))


if __name__ == "__main__":
    main()
