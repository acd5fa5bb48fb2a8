"""Which steps a host is offered, and which of those it takes."""

from __future__ import annotations

from . import forward, reboot, undo
from .change import HostChange
from .participant import Kind, Participant
from .registry import FIRST, PARTICIPANTS
from .steps import AROUND_REBOOT, SECTIONS, Action, Phase, Step, steps


class StepScheduler:
    def __init__(self, change: HostChange) -> None:
        self._change = change

    def steps_for(self, section: str) -> list[Step]:
        """Ansible keeps hosts in step only while they are offered the same, and passing over a step costs time."""
        change, (phase, actions) = self._change, SECTIONS[section]
        if actions is AROUND_REBOOT or (phase is Phase.BACK and not undo.goes_back(change)):
            return [step for step in steps(section) if self.is_due(step)]
        names = (*change.progress.participants, *change.first.unplanned_followers)
        own = [one for one in PARTICIPANTS if one.name in names]
        # A scheduler may take a whole batch in one call, so all its hosts are offered every participant's steps.
        is_uniform = any(one.kind is Kind.SCHEDULER for one in own)
        every = [one for one in PARTICIPANTS if one in own or (one.variable and one.kind is not Kind.SCHEDULER)]
        offered = steps(section, every if is_uniform else own)
        if phase is Phase.PLANNING and change.entry is None:
            return [step for step in offered if step.participant is not FIRST]  # The playbook has planned that one.
        if not forward.may_evict(change):
            offered = [step for step in offered if step.action not in (Action.REVIEW, Action.EVICT)]
        return [step for step in offered if is_uniform or self._is_likely(step)]

    def is_due(self, step: Step) -> bool:
        change, participant = self._change, step.participant
        if step.phase is Phase.PLANNING:
            return participant is not None and participant.name in change.progress.participants
        if step.phase is Phase.CLOSING:
            plan = change.latest.schedulers.get(participant.name) if participant else None
            return plan is not None and plan.shares
        if step.action in AROUND_REBOOT:
            return reboot.is_due(change, step, lambda state: self._has_work(step.phase, state))
        if step.action in (Action.CHANGE, Action.REVERT) and change.reboot(step.phase):
            return False  # An earlier state has asked for a reboot, and this one follows that.
        return (forward if step.phase is Phase.FORWARD else undo).is_due(change, step)

    def _has_work(self, phase: Phase, state: Participant) -> bool:
        if phase is Phase.FORWARD:
            return forward.has_work(self._change, Step(phase, Action.CHANGE, state))
        return undo.is_due(self._change, Step(phase, Action.REVERT, state))

    def _is_likely(self, step: Step) -> bool:
        if (step.participant and step.action is not Action.WAIT) or step.phase is Phase.BACK:
            return True
        return forward.has_work(self._change, step)
