#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: amd_boot
short_description: Restore the compute modes of AMD GPUs at boot
version_added: 1.0.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - Installs or removes C(slicewise-amd.service), which sets the modes again with no controller and no network, before
    Docker, Slurm, the kubelet and AMD's exporter start.
  - It stores only modes that the GPUs have, so it fails until M(slicewise.gpu.amd_partition) has reached the layout.
    Check mode takes the layout as reached.
options:
  state:
    description: Whether the unit, its program and its record are on the host.
    type: str
    choices: [present, absent]
    default: present
  layout:
    description:
      - As O(slicewise.gpu.amd_partition#module:layout). Needed with O(state=present).
      - A GPU that was stored earlier and is no longer matched stays stored, with the mode that it has now.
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
- name: Split the GPUs
  slicewise.gpu.amd_partition:
    compute: CPX

- name: Keep them so over a reboot
  slicewise.gpu.amd_boot:
    layout: CPX
"""

RETURN = r"""
files:
  description: The files that were written or removed, or would be.
  returned: success
  type: list
  elements: str
reload_deferred:
  description: Whether C(systemctl daemon-reload) was put off because it would take NVIDIA GPUs from containers.
  returned: success
  type: bool
"""

from ..module_utils._ansible import RUN, SHIPPED, run_module
from ..module_utils._core.amd.boot import persist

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
