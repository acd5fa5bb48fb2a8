#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: package_source
short_description: Serves the roles. Tell whether a host has a vendor's repository already
version_added: 1.1.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - A part of the role C(slicewise.gpu.vendor_packages).
  - Where the host has an entry of its own for the repository, the role's files for it are removed.
options:
  manager:
    description: The host's package manager.
    type: str
    choices: [apt, dnf]
    required: true
  name:
    description: The stem of the role's files.
    type: str
    required: true
  url:
    description: The repository. Empty means that the role adds none.
    type: str
    default: ""
  label:
    description: The C(Label) of its Release file, by which apt knows a mirror of it.
    type: str
    default: ""
  withdraw:
    description: Remove the role's files whatever the host has.
    type: bool
    default: false
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.changes
"""

EXAMPLES = r"""
# The role vendor_packages shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.packages.sources import converge

ARGUMENTS = {
    "manager": {"type": "str", "choices": ["apt", "dnf"], "required": True},
    "name": {"type": "str", "required": True},
    "url": {"type": "str", "default": ""},
    "label": {"type": "str", "default": ""},
    "withdraw": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: converge(module.params, module.check_mode))


if __name__ == "__main__":
    main()
