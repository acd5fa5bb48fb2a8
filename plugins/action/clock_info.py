# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display


class ActionModule(ActionBase):
    """The host's time is read between two readings of the controller's, which only an action plugin can do."""

    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        _validation, options = self.validate_argument_spec({"tolerance": {"type": "float", "default": 5}})
        before = time.time()
        answer = self._low_level_execute_command(f"{self._compute_environment_string()} date +%s", sudoable=False)
        after = time.time()
        try:
            # `date` drops the fraction, so the middle of that second is the best guess.
            offset = int(answer["stdout"].split()[-1]) + 0.5 - (before + after) / 2
        except (IndexError, ValueError):
            raise AnsibleActionFail(f"`date +%s` gave no time: {answer['stdout']}{answer['stderr']}") from None
        uncertainty = 0.5 + (after - before) / 2
        if abs(offset) - uncertainty > options["tolerance"]:
            Display().warning(
                f"Clock skew: {(task_vars or {}).get('inventory_hostname')} is {abs(offset):.0f} seconds "
                f"{'ahead of' if offset > 0 else 'behind'} the controller. Metrics can seem to vanish when clocks "
                "disagree. Synchronise them with NTP."
            )
        return {**result, "changed": False, "offset": round(offset, 1), "uncertainty": round(uncertainty, 1)}
