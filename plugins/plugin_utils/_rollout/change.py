"""How far one host's change has come."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Mapping

from ...module_utils._core.run.plans import Status
from .._variables import Variables
from .host_plans import HostPlans
from .participant import Participant
from .policy import Policy
from .progress import Failure, HostProgress, RebootRequest, failure_of
from .registry import BY_NAME, PARTICIPANTS
from .selection import ENTRY
from .steps import Action, Phase, Step, is_before

READ_BACK = "_gpu_read_back"
LAST_VERIFY = Step(Phase.FORWARD, Action.VERIFY, PARTICIPANTS[-1])


class HostChange:
    """A host's progress, with its plans as they were and as they are now."""

    def __init__(self, variables: Variables) -> None:
        self._host = variables.as_given
        self.policy = Policy.of(variables)
        self.progress = HostProgress.read(self._host)
        self.first = self.progress.found
        self.entry = self._host.get(ENTRY)
        self.check_mode = bool(self._host.get("ansible_check_mode"))

    @cached_property
    def latest(self) -> HostPlans:
        return HostPlans.read(self.progress.participants, self._host)

    @property
    def read_back(self) -> Mapping[str, Any] | None:
        """What the host has found at the end of this change."""
        result = self._host.get(READ_BACK) or {}
        return result if "way_back" in result and result["change_id"] == self.progress.id else None

    @property
    def obstacles(self) -> HostPlans:
        """The plans that forbid a change once the drain is over. A scheduler that waits has seen to its own jobs."""
        busy = [name for name, plan in self.latest.schedulers.items() if plan.status is Status.BUSY and not plan.waits]
        return self.latest.only([*self.latest.stopped.plans, *busy])

    @cached_property
    def unconverged(self) -> HostPlans:
        """The second plans that still find something to do."""
        plans = {} if self.check_mode else self.latest.plans
        released = {name for name, plan in self.latest.schedulers.items() if plan.awaits_release}
        differing = {name for name, plan in plans.items() if plan.status is not Status.CONVERGED}
        return self.latest.only(differing - released - {str(self.policy.operation)})

    @cached_property
    def cause(self) -> Failure | None:
        """Why the host did not come through. Where no step failed, the second plans decide."""
        if failures := self.progress.failures_in(Phase.FORWARD):
            return failures[0]
        left = self.unconverged
        if not left.plans or (left.status is Status.BUSY and not left.summary_of(Status.DIFFERS)):
            return None
        status = Status.DIFFERS if left.status is Status.BUSY else left.status
        return failure_of(
            LAST_VERIFY, {"msg": f"Still short of its layout after the change: {left.summary_of(status)}"}
        )

    @property
    def failed_step(self) -> Step | None:
        return Step.of(self.cause["step"]) if self.cause else None

    @property
    def is_deferred(self) -> bool:
        """Whether a job was in the way, and nothing else went wrong."""
        return self.cause is not None and self.cause["is_refusal"] and len(self.progress.failures) == 1

    def has_reached(self, step: Step) -> bool:
        return self.failed_step is None or not is_before(self.failed_step, step)

    def reboot(self, phase: Phase) -> RebootRequest | None:
        return self.progress.reboots.get(phase.value)

    def follows_reboot(self, state: Participant, phase: Phase) -> bool:
        """Whether its change, or its revert, ends after a reboot: it has asked for one, or an earlier state has."""
        request, action = self.reboot(phase), Action.CHANGE if phase is Phase.FORWARD else Action.REVERT
        return bool(request and not is_before(Step(phase, action, state), Step(phase, action, BY_NAME[request["by"]])))

    def has_touched(self, state: Participant) -> bool:
        """Whether the change may have left this state otherwise than it was found."""
        plan, request = self.first.states.get(state.name), self.reboot(Phase.FORWARD)
        if plan is None or not plan.writes:
            return bool(self.earlier_layout(state))
        is_postponed = request and request["by"] != state.name and self.follows_reboot(state, Phase.FORWARD)
        later = Action.PREPARE if Action.PREPARE.value in state.task_files else Action.RESUME
        first = Action.STAGE if state.depends_on_states else later if is_postponed else Action.CHANGE
        return self.has_reached(Step(Phase.FORWARD, first, state))

    @property
    def is_touched(self) -> bool:
        has_recovered = any(plan.restores for plan in self.first.states.values())
        has_recovered = has_recovered and self.has_reached(Step(Phase.FORWARD, Action.RECOVER))
        return has_recovered or any(self.has_touched(BY_NAME[name]) for name in self.first.states)

    def earlier_layout(self, state: Participant) -> Any:
        """A killed run may have left a node held, on devices that its scheduler now refuses."""
        failed, plan = self.failed_step, self.first.states.get(state.name)
        scheduler = self.first.schedulers.get(failed.participant.name) if failed and failed.participant else None
        is_refused = failed is not None and failed.action is Action.SYNC and scheduler is not None and scheduler.held
        return plan.interrupted_layout if plan and is_refused else None
