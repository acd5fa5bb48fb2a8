#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_history
short_description: Serves the roles. Close a run's change in the host's history, or find the way back from one
version_added: 1.3.0
author: The slicewise.gpu contributors (!UNKNOWN)
description:
  - With O(outcome) it reads the GPUs back, and ends the change that the run's writes have opened.
  - With O(undo) it changes nothing.
options:
  outcome:
    description: What became of the change.
    type: str
    choices: [changed, deferred, failed]
  reason:
    description: Why the change did not come through.
    type: str
  covers:
    description: By PCI address, the parts of each GPU that the run was to decide.
    type: dict
    default: {}
  undo:
    description: A run's id, or V(last) for this host's newest run that was no pass.
    type: str
extends_documentation_fragment:
  - slicewise.gpu.audience.roles
  - slicewise.gpu.shipped
  - slicewise.gpu.run
  - slicewise.gpu.run.exclude
attributes:
  check_mode:
    description: Can run in check mode, where it closes nothing.
    support: full
  diff_mode:
    description: It changes no GPU, so there is no difference to show.
    support: none
"""

EXAMPLES = r"""
# The role rollout shows its use.
"""
RETURN = "# Only the roles read it."

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible import RUN, SHIPPED, run_module
from ..module_utils._core.recovery.close import close
from ..module_utils._core.recovery.rollback import plan_rollback

ARGUMENTS = {
    "outcome": {"type": "str", "choices": ["changed", "deferred", "failed"]},
    "reason": {"type": "str"},
    "covers": {"type": "dict", "default": {}},
    "undo": {"type": "str"},
    **SHIPPED,
    **RUN,
}


def operation(module: AnsibleModule) -> dict[str, Any]:
    if module.params["undo"]:
        return plan_rollback(module.params)
    return {} if module.check_mode else close(module.params)


def main() -> None:
    run_module(ARGUMENTS, operation, required_one_of=[("outcome", "undo")], mutually_exclusive=[("outcome", "undo")])


if __name__ == "__main__":
    main()
