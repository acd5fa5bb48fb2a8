#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_settings_plan
short_description: Serves the roles. Compare a host with its wanted settings
version_added: 1.2.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Internal to the C(slicewise.gpu.gpu_settings) role, whose variables it reads. What is wrong with a host is a status,
    and no failure.
options:
  wanted:
    description: Filled in by the module's action plugin from the role's variables. Do not set it.
    type: dict
    required: true
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
"""

EXAMPLES = r"""
# The role gpu_settings shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import RUN, SHIPPED, run_module
from ..module_utils._core.mig.first_plan import plan_settings

ARGUMENTS = {"wanted": {"type": "dict", "required": True}, **SHIPPED, **RUN}


def main() -> None:
    run_module(ARGUMENTS, lambda module: plan_settings(module.params, module.params["wanted"]))


if __name__ == "__main__":
    main()
