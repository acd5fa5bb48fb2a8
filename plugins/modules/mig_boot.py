#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig_boot
short_description: Restore the present MIG layout at every boot
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Installs C(slicewise-mig.service), which restores modes, instances and positions with the same planner,
    before Docker, Slurm, kubelet and DCGM start. It needs no controller and no network.
  - What is stored is the live state, so a layout that failed never is. A pending mode is stored as reached.
options:
  state:
    description: Whether the unit and its files are on the host.
    type: str
    choices: [present, absent]
    default: present
  layout:
    description:
      - The layout that was applied. It only chooses the GPUs to store; those that were stored before stay.
      - Required with O(state=present).
    type: raw
extends_documentation_fragment:
  - slicewise.gpu.audience
  - slicewise.gpu.mig.changes
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
requirements:
  - systemd
"""

EXAMPLES = r"""
- name: Keep the layout of every GPU over reboots
  slicewise.gpu.mig_boot:
    layout: all-balanced
"""

RETURN = r"""
files:
  description: The files that were written or removed, or would be.
  returned: success
  type: list
  elements: str
reload_deferred:
  description: Whether C(systemctl daemon-reload) was put off, because it would take GPUs from running containers.
  returned: success
  type: bool
"""

from ..module_utils._ansible import RUN, SHIPPED, run_module
from ..module_utils._core.mig.persist import persist

ARGUMENTS = {
    **SHIPPED,
    **RUN,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "layout": {"type": "raw"},
}


def main() -> None:
    run_module(ARGUMENTS, lambda module: persist(module.params, module.check_mode))


if __name__ == "__main__":
    main()
