# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - This module is meant for your own playbooks.
"""

    ROLES = r"""
options: {}
notes:
  - This module serves the collection's roles, which call it in an order that is safe. Any release may change it,
    so use the role or the playbook.
"""
