# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  protect:
    description:
      - Names of slices, or UUIDs of slices or GPUs, that count as busy even when idle. Nothing
        on a protected GPU changes.
      - As in CUDA, the first digits of a UUID will do, and so will the form C(MIG-GPU-uuid/GI/CI).
      - A device is also busy while a process runs on it, or a container, a Slurm job or a pod was given it.
        No option overrides that, and no process is ever killed.
    type: list
    elements: str
    default: []
  services:
    description:
      - Systemd units whose processes do not make a device busy, because they are stopped around a change.
      - The default is that of O(slicewise.gpu.dcgm_service#module:units). This module does not stop them.
    type: list
    elements: str
requirements:
  - NVIDIA driver R470 or later on the host
  - nvidia-ml-py on the controller, or else on the host
"""

    GPUS = r"""
options:
  gpus:
    description:
      - V(all), or indexes, UUIDs and PCI addresses, as a list or as text such as V(0,2) and V(0-3).
      - Put PCI addresses in quotes, or YAML reads them as numbers.
      - V(all) is the default, except that removing instances needs an explicit value.
        It passes over GPUs without MIG.
    type: raw
"""

    CHANGES = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode and predict its changes without making them.
    support: full
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: full
"""

    READS = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode, since it changes nothing.
    support: full
  diff_mode:
    description: Shows what changed, or would change, in diff mode.
    support: N/A
"""
