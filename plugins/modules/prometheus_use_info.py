#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: prometheus_use_info
short_description: Serves the roles. Read each device's past use from Prometheus
description:
  - A part of the role C(slicewise.gpu.fleet), for the playbook C(slicewise.gpu.advise).
  - It queries the recording rules of the role C(slicewise.gpu.monitoring), and changes nothing.
version_added: 1.4.0
author: The slicewise.gpu contributors (!UNKNOWN)
options:
  url:
    description: Where Prometheus listens on this host. No proxy is used.
    type: str
    required: true
  days:
    description: How many days to go back.
    type: int
    required: true
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.mig.reads
"""

EXAMPLES = r"""
# The role fleet shows its use.
"""
RETURN = "# Only the roles read it."

from ..module_utils._ansible import run_module
from ..module_utils._core.monitoring.device_use import read_use
from ..module_utils._prometheus import client

ARGUMENTS = {"url": {"type": "str", "required": True}, "days": {"type": "int", "required": True}}


def main() -> None:
    run_module(ARGUMENTS, lambda module: read_use(client(module.params["url"], use_proxy=False), module.params["days"]))


if __name__ == "__main__":
    main()
