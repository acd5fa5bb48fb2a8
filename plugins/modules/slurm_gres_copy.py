#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_gres_copy
short_description: Serves the roles. Bring a host's copy of slicewise.conf up to date
description:
  - A part of the role C(slicewise.gpu.slurm_gres).
  - It writes the file where the host has a C(slurm.conf) of its own, and reloads a running slurmd.
    A configless slurmd is restarted, so that it fetches the file.
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  content:
    description: The text of the controller's file.
    type: str
    required: true
  config_dir:
    description: The folder of C(slurm.conf).
    type: path
    default: /etc/slurm
  shared_config:
    description: Whether the host sees the controller's own folder, so that there is nothing to write.
    type: bool
    default: false
  take_over:
    description: Also take out of the host's C(slurm.conf) what the file defines, and add the line that includes it.
    type: bool
    default: false
    version_added: 1.1.0
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
"""

EXAMPLES = r"""
# The role slurm_gres shows its use.
"""
RETURN = "# Only the roles read it."

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import run_module
from ..module_utils._core.base.host import host_path
from ..module_utils._core.slurm import copies


def copy(module: AnsibleModule) -> dict[str, Any]:
    options = module.params
    folder = host_path(options["config_dir"])
    return copies.converge(
        options["content"], folder, options["shared_config"], options["take_over"], module.check_mode
    )


def main() -> None:
    argument_spec = {
        "content": {"type": "str", "required": True},
        "config_dir": {"type": "path", "default": "/etc/slurm"},
        "shared_config": {"type": "bool", "default": False},
        "take_over": {"type": "bool", "default": False},
    }
    run_module(argument_spec, copy)


if __name__ == "__main__":
    main()
