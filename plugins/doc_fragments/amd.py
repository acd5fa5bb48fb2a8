# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  protect:
    description:
      - UUIDs of AMD GPUs or partitions that count as busy even when idle. A protected GPU is never switched.
    type: list
    elements: str
    default: []
  services:
    description:
      - Systemd units that the caller stops around a change, so that their processes do not make the host busy.
      - This module does not stop them, and the driver refuses a switch while they run. By default there are none.
    type: list
    elements: str
requirements:
  - The amdgpu driver on the host. ROCm is not needed.
"""
