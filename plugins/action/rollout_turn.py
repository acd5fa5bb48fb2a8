# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
from typing import Any, Callable, Mapping

from ..module_utils._core.base.errors import Busy, Invalid
from ..module_utils._core.run.plans import Status
from ..plugin_utils._controller_action import ControllerAction
from ..plugin_utils._rollout.cast import DOOR, invited
from ..plugin_utils._rollout.course import Course
from ..plugin_utils._rollout.finding import unmatched
from ..plugin_utils._rollout.origin import undo_line
from ..plugin_utils._rollout.steps import Phase, Step
from ..plugin_utils._rollout.summary import Summary, words
from ..plugin_utils._rollout.triage import stored_triage
from ..plugin_utils._rollout.turn import Outcome, Turn, opened
from ..plugin_utils._variables import Variables


class ActionModule(ControllerAction):
    """Return the host's turn as it stands after an event, to be registered."""

    def work(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        events: dict[str, Callable[[Variables], dict[str, Any]]] = {
            "begin": self._begin,
            "open": self._open,
            "admit": self._admit,
            "fail": self._fail,
            "close": self._close,
            "judge": self._judge,
        }
        return events[self._task.args["event"]](Variables(variables, self._templar))

    def _begin(self, variables: Variables) -> dict[str, Any]:
        return Turn(invited(variables)).stored()

    def _open(self, variables: Variables) -> dict[str, Any]:
        return opened(variables, None if DOOR in variables else stored_triage(variables)["run"]).stored()

    def _admit(self, variables: Variables) -> dict[str, Any]:
        blocked = Course(variables.as_given).latest.blocked
        if blocked.plans:
            raise Busy(blocked.summary)
        return {}

    def _fail(self, variables: Variables) -> dict[str, Any]:
        # A task that runs once fails every host, and tells only the one that it ran on.
        result = variables.as_given.get("ansible_failed_result", {})
        return Turn.read(variables.as_given).with_failure(Step.named(self._task.args["step"]), result).stored()

    def _close(self, variables: Variables) -> dict[str, Any]:
        turn = Course(variables.as_given).closed()
        name = variables["inventory_hostname"]
        if turn.way_back and not self._task.check_mode:
            self._display.display(f"{name}: Before this run: {json.dumps(turn.way_back)}")
            if DOOR in variables:  # A playbook's summary has it.
                self._display.display(undo_line(variables, [name]))
        return turn.stored()

    def _judge(self, variables: Variables) -> dict[str, Any]:
        """Fail a host that is short of its layout. A playbook's summary gives the cause, and a role has none."""
        turn = Turn.read(variables.as_given)
        for failure in turn.failures_in(Phase.CLOSING):
            return {"failed": True, "reason": failure["reason"], "msg": failure["summary"]}
        if DOOR not in variables:
            summary, name = Summary(variables), variables["inventory_hostname"]
            message = f"{words(summary.verdict(name)['outcome'])}: see the summary."
            return {"failed": True, "msg": message} if summary.is_short(name) else {}
        self._warn_of_unmatched(variables.as_given)
        misspelt = (f"has a misspelt variable: {one}" for plan in turn.found.plans.values() for one in plan.misspelt)
        for note in (*(turn.found.notes if turn.found.needs_turn else ()), *misspelt):
            self._display.warning(f"{variables['inventory_hostname']} {note}")
        if turn.found.refusal:
            return {"failed": True, "reason": Invalid.reason, "msg": turn.found.refusal}
        if turn.failures:
            return {"failed": True, "reason": turn.failures[0]["reason"], "msg": turn.summary}
        if turn.outcome == Outcome.DEFERRED and not any(plan.skips for plan in turn.found.plans.values()):
            return {"failed": True, "reason": Busy.reason, "msg": turn.summary}
        if turn.found.needs_turn or turn.found.status is Status.CONVERGED:
            return {}
        status = turn.found.status
        reason = status.value if status in (Status.INVALID, Status.BUSY) else "driver"
        return {"failed": True, "status": status.value, "reason": reason, "msg": turn.found.summary}

    def _warn_of_unmatched(self, given: Mapping[str, Any]) -> None:
        """A role has no summary, so the play's last host speaks for all."""
        if given["inventory_hostname"] == given["ansible_play_hosts"][-1]:
            turns = (Turn.read(given["hostvars"][name]) for name in given["ansible_play_hosts_all"])
            for note in unmatched(turn.found for turn in turns):
                self._display.warning(note)
