# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
from typing import Any, Callable, Mapping

from ..module_utils._core.base.errors import Busy, DriverError, Invalid, RebootRequired, failure
from ..module_utils._core.base.values import boolean
from ..module_utils._core.run.plans import Status
from ..plugin_utils._actions.controller import ControllerAction, has_progress_callback
from ..plugin_utils._output.notice import IN_SUMMARY, KEY, Notice
from ..plugin_utils._rollout import reboot
from ..plugin_utils._rollout.batches import stored_decision
from ..plugin_utils._rollout.change import HostChange
from ..plugin_utils._rollout.host_plans import unmatched
from ..plugin_utils._rollout.origin import undo_line
from ..plugin_utils._rollout.outcome import closed
from ..plugin_utils._rollout.policy import Policy
from ..plugin_utils._rollout.progress import HostProgress, Outcome, opened
from ..plugin_utils._rollout.selection import ENTRY, to_plan
from ..plugin_utils._rollout.steps import Phase, Step
from ..plugin_utils._rollout.summary import Summary, words
from ..plugin_utils._rollout.summary_text import host_outcome
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    """Return the host's progress as it stands after an event, to be registered."""

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        events: dict[str, Callable[[Variables], dict[str, Any]]] = {
            "begin": self._begin,
            "open": self._open,
            "require_idle": self._require_idle,
            "reboot": self._reboot,
            "fail": self._fail,
            "close": self._close,
            "fail_if_unconverged": self._fail_if_unconverged,
        }
        return events[self._task.args["event"]](Variables(variables, self._templar))

    def _begin(self, variables: Variables) -> dict[str, Any]:
        return HostProgress(to_plan(variables)).stored()

    def _open(self, variables: Variables) -> dict[str, Any]:
        return opened(variables, None if ENTRY in variables else stored_decision(variables)["id"]).stored()

    def _require_idle(self, variables: Variables) -> dict[str, Any]:
        obstacles = HostChange(variables).obstacles
        if obstacles.plans:
            raise {Status.BUSY: Busy, Status.INVALID: Invalid}.get(obstacles.status, DriverError)(obstacles.summary)
        return {}

    def _reboot(self, variables: Variables) -> dict[str, Any]:
        step, given = Step.of(variables["_gpu_step"]["key"]), self._task.args
        try:
            is_needed = boolean(given["needed"], "`needed`")
            return reboot.requested(variables, step, given["cause"], is_needed, given["decided"]).stored()
        except RebootRequired as error:
            return {**HostProgress.read(variables.as_given).stored(), **failure(error)}

    def _fail(self, variables: Variables) -> dict[str, Any]:
        # A task that runs once fails every host, and tells only the one that it ran on.
        result = variables.as_given.get("ansible_failed_result", {})
        return HostProgress.read(variables.as_given).with_failure(Step.of(self._task.args["step"]), result).stored()

    def _close(self, variables: Variables) -> dict[str, Any]:
        progress, name = closed(HostChange(variables)), variables["inventory_hostname"]
        can_be_undone = progress.previous_layouts and not self._task.check_mode
        undo = [undo_line(variables, [name])] if can_be_undone and ENTRY in variables else []  # Or the summary has it.
        if has_progress_callback():
            outcome = host_outcome(name, progress.outcome, progress.summary, self._task.check_mode)
            return {**progress.stored(), KEY: Notice(hosts=[outcome], footer=undo).as_dict()}
        if can_be_undone:
            self._display.display(
                "\n".join([f"{name}: Before this run: {json.dumps(progress.previous_layouts)}", *undo])
            )
        return progress.stored()

    def _fail_if_unconverged(self, variables: Variables) -> dict[str, Any]:
        """A playbook's summary gives the cause, and a role has none."""
        progress, name = HostProgress.read(variables.as_given), variables["inventory_hostname"]
        notes = self._warn_of_notes(variables, progress) if ENTRY in variables else {}
        for failed in progress.failures_in(Phase.CLOSING):
            return {**notes, "failed": True, "reason": failed["reason"], "msg": failed["summary"]}
        if ENTRY in variables:
            return {**notes, **self._failure_of_role(progress, Policy.of(variables))}
        summary = Summary(variables)
        message = f"{words(summary.result(name)['outcome'])}: see the summary."
        mark = {IN_SUMMARY: True} if has_progress_callback() else {}
        return {"failed": True, "msg": message, **mark} if summary.is_short(name) else {}

    def _warn_of_notes(self, variables: Variables, progress: HostProgress) -> dict[str, Any]:
        self._warn_of_unmatched(variables.as_given)
        found = progress.found
        notes = list(found.notes) if found.needs_steps(Policy.of(variables)) else []
        notes += [f"has a misspelt variable: {one}" for plan in found.states.values() for one in plan.misspelt]
        if has_progress_callback():
            return {"warnings": notes}  # It says each once, with its hosts.
        for note in notes:
            self._display.warning(f"{variables['inventory_hostname']} {note}")
        return {}

    @staticmethod
    def _failure_of_role(progress: HostProgress, policy: Policy) -> dict[str, Any]:
        found = progress.found
        took_steps, states = found.needs_steps(policy), found.states.values()
        if found.refusal:
            return {"failed": True, "reason": Invalid.reason, "msg": found.refusal}
        if progress.failures:
            return {"failed": True, "reason": progress.failures[0]["reason"], "msg": progress.summary}
        if progress.outcome == Outcome.DEFERRED and not any(plan.skips for plan in states):
            return {"failed": True, "reason": Busy.reason, "msg": progress.summary}
        if took_steps or found.status is Status.CONVERGED:
            return {}
        reason = found.status.value if found.status in (Status.INVALID, Status.BUSY) else DriverError.reason
        return {"failed": True, "status": found.status.value, "reason": reason, "msg": found.summary}

    def _warn_of_unmatched(self, given: Mapping[str, Any]) -> None:
        """A role has no summary, so the play's last host speaks for all."""
        if given["inventory_hostname"] == given["ansible_play_hosts"][-1]:
            records = (HostProgress.read(given["hostvars"][name]) for name in given["ansible_play_hosts_all"])
            for note in unmatched(progress.found for progress in records):
                self._display.warning(note)
