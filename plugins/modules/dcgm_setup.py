#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_setup
short_description: Serves the roles. Choose DCGM's packages, or set its groups and verify the exporter
version_added: 1.0.0
description:
  - With O(state=checked) it chooses the packages, and refuses what cannot work before anything is installed.
  - With O(state=configured) it sets the groups and health watches, restarts the exporter if its files are new
    or its scrape does not match the host's devices, and fails with the exporter's log if that does not help.
  - It records the settings on the host, for M(slicewise.gpu.dcgm_refresh) and for the unit C(slicewise-dcgm.service),
    which restores groups and watches at boot. A group that was recorded and is no longer listed is deleted.
author: The slicewise.gpu contributors (!UNKNOWN)
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run.exclude
options:
  state:
    description: The role's first step or its last.
    type: str
    choices: [checked, configured]
    default: configured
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
  repository:
    description: The folder that holds C(DISTRIBUTION/ARCHITECTURE). Empty means the host's own repositories.
    type: str
    default: ""
  groups:
    description: Groups, each with the options C(name), C(gpus) and C(devices) of M(slicewise.gpu.dcgm_group).
    type: list
    elements: dict
    default: []
  exporter_port:
    description: The port of the role's exporter. Without it the exporter is left alone.
    type: int
  exporter_address:
    description: The address that the exporter listens on. Empty means all.
    type: str
    default: ""
  timeout:
    description: Seconds for a restarted exporter to show the host's devices.
    type: int
    default: 120
  allow_daemon_reload:
    description: Go on even if C(systemctl daemon-reload) would take the GPUs from running containers.
    type: bool
    default: false
"""

EXAMPLES = r"""
# The role dcgm shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import SHIPPED, run_module
from ..module_utils._core.dcgm.setup import set_state

ARGUMENTS = {
    "state": {"type": "str", "choices": ["checked", "configured"], "default": "configured"},
    "version": {"type": "int", "choices": [3, 4], "default": 4},
    "exporter": {"type": "str", "choices": ["package", "container", "none"], "default": "package"},
    "repository": {"type": "str", "default": ""},
    "groups": {"type": "list", "elements": "dict", "default": []},
    "exporter_port": {"type": "int"},
    "exporter_address": {"type": "str", "default": ""},
    "timeout": {"type": "int", "default": 120},
    "allow_daemon_reload": {"type": "bool", "default": False},
    **SHIPPED,
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: set_state(module.params, module.check_mode))


if __name__ == "__main__":
    main()
