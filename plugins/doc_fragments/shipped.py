# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  shipped:
    description:
      - Filled in by the module's action plugin with the code that the host needs. Do not set it.
    type: dict
    default: {}
"""
