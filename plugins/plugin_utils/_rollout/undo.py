"""Which steps of the way back have work on a host whose change has not come through."""

from __future__ import annotations

from . import forward
from .change import HostChange
from .participant import Kind, Participant
from .progress import Failure
from .registry import BY_NAME
from .steps import AROUND_REBOOT, Action, Phase, Step, is_before


def goes_back(change: HostChange) -> bool:
    """From its release on, a host may have jobs on the new devices. One that another run has taken is left to it."""
    failed = change.failed_step
    if failed is None or any(failure["is_overtaken"] for failure in change.progress.failures):
        return False
    return failed.action not in (Action.RELEASE, Action.AFTER, Action.RECORD)


def is_due(change: HostChange, step: Step) -> bool:
    failures, participant = change.progress.failures, step.participant
    if change.failed_step is None or any(failure["is_overtaken"] for failure in failures):
        return False
    if any(failure["is_hung"] for failure in failures) and step.action is not Action.RELEASE:
        return False
    if step.action is Action.RECORD:
        is_untouched = change.is_deferred and not change.is_touched
        return forward.has_work(change, step) and not is_untouched and change.failed_step.action is not Action.RECORD
    if not goes_back(change) or (is_final(change) and step.action is not Action.RELEASE):
        return False
    if step.action is Action.AFTER:
        return forward.has_work(change, step) and change.is_deferred
    if change.check_mode:
        return False
    if participant is None:
        return change.is_touched and not _has_scheduler_failed(change)
    if participant.kind is Kind.STATE:
        return _reverts(change, participant)
    if participant.kind is Kind.FOLLOWER:
        return change.is_touched and forward.has_work(change, step)
    return _has_scheduler_work(change, step.action, participant)


def is_final(change: HostChange) -> bool:
    """Whether an operation that cannot be undone had begun, in this run or an earlier one."""
    operation = BY_NAME.get(str(change.policy.operation))
    if change.first.is_begun:
        return True
    return bool(
        not change.policy.goes_back and operation and change.has_reached(Step(Phase.FORWARD, Action.PREPARE, operation))
    )


def keeping_out_of_service(change: HostChange) -> list[Failure]:
    """A follower that stays stale is no reason to keep jobs away from devices that their scheduler knows."""
    cause = change.cause
    fatal = [cause] if cause and goes_back(change) and (cause["is_hung"] or is_final(change)) else []
    harmless = (Action.AFTER, Action.RECORD)
    return fatal + [
        failure
        for failure in change.progress.failures_in(Phase.BACK)
        if _kind(failure) is not Kind.FOLLOWER and Step.of(failure["step"]).action not in harmless
    ]


def _reverts(change: HostChange, state: Participant) -> bool:
    failed = change.failed_step
    if failed and change.cause and change.cause["is_refusal"] and failed.action in (Action.CHANGE, *AROUND_REBOOT):
        last = Action.RESUME if change.follows_reboot(state, Phase.FORWARD) else Action.CHANGE
        if is_before(Step(Phase.FORWARD, last, state), failed):
            return False  # A job on one vendor's GPUs is no reason to undo the other's.
    return state.name != change.policy.operation and change.has_touched(state) and not _has_scheduler_failed(change)


def _has_scheduler_work(change: HostChange, action: Action, scheduler: Participant) -> bool:
    plan, drain = change.first.schedulers.get(scheduler.name), Step(Phase.FORWARD, Action.DRAIN, scheduler)
    if plan is None or not ((plan.disruptive or plan.held) and change.has_reached(drain)):
        return False
    if action is Action.RELEASE or change.failed_step == drain:
        return action is Action.RELEASE
    if action is Action.REVERT:
        has_synced = change.has_reached(Step(Phase.FORWARD, Action.SYNC, scheduler))
        has_earlier = any(change.earlier_layout(BY_NAME[name]) for name in change.first.states)
        return has_synced and (plan.disruptive or has_earlier)
    return not _has_scheduler_failed(change)


def _has_scheduler_failed(change: HostChange) -> bool:
    """A scheduler that could not let go may have jobs on the new devices."""
    failures = change.progress.failures_in(Phase.BACK)
    return any(_kind(one) is Kind.SCHEDULER and Step.of(one["step"]).action not in AROUND_REBOOT for one in failures)


def _kind(failure: Failure) -> Kind | None:
    participant = Step.of(failure["step"]).participant
    return participant.kind if participant else None
