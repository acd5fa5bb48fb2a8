"""Which steps of the way forward have work on a host. A step that the policy forbids has none."""

from __future__ import annotations

from ...module_utils._core.run.plans import Status
from .change import LAST_VERIFY, HostChange
from .participant import Kind, Participant
from .steps import SITE_ACTIONS, Action, Step, is_before


def is_due(change: HostChange, step: Step) -> bool:
    has_failed = change.cause if is_before(LAST_VERIFY, step) else change.progress.failures
    return not has_failed and has_work(change, step)


def has_work(change: HostChange, step: Step) -> bool:
    participant = step.participant
    if participant is None:
        return _has_own_work(change, step.action)
    if participant.name not in (*change.first.plans, *change.first.unplanned_followers):
        return False
    if change.check_mode and not _can_rehearse(change, step.action, participant):
        return False
    if step.action is Action.VERIFY:
        return participant.name in change.first.plans and participant.name != change.policy.operation
    if participant.kind is Kind.STATE:
        return _has_state_work(change, step.action, participant.name)
    if participant.kind is Kind.FOLLOWER:
        return change.first.outdates_followers or change.first.plans[participant.name].status is not Status.CONVERGED
    plan = change.first.schedulers[participant.name]
    return {
        Action.DRAIN: plan.disruptive,
        Action.EVICT: plan.disruptive and may_evict(change),
        Action.SYNC: plan.status is not Status.CONVERGED,
        Action.RELEASE: plan.disruptive or plan.held,
    }[step.action]


def may_evict(change: HostChange) -> bool:
    return change.policy.may_evict and any(plan.evicts for plan in change.first.schedulers.values())


def _has_state_work(change: HostChange, action: Action, name: str) -> bool:
    plan = change.first.states[name]
    return {
        Action.REVIEW: plan.disruptive and may_evict(change),
        Action.WAIT: plan.status is Status.BUSY or (plan.waits and plan.disruptive and change.policy.may_wait),
        Action.STAGE: plan.writes,
        Action.CHANGE: plan.writes or plan.status is not Status.CONVERGED,
    }[action]


def _has_own_work(change: HostChange, action: Action) -> bool:
    states = change.first.states
    if action in SITE_ACTIONS:
        return action.value in change.progress.site_files
    if action is Action.RECOVER:
        return any(plan.restores for plan in states.values()) and not (change.check_mode and _needs_drain(change))
    if change.check_mode:
        return False
    if action is Action.REQUIRE_IDLE:
        return bool(change.obstacles.plans) or any(_has_state_work(change, Action.WAIT, name) for name in states)
    # After a failure the history also hears of a change that writes to no GPU, so that a pass need not keep away.
    return any(plan.writes or plan.was_interrupted or plan.setbacks for plan in states.values())


def _can_rehearse(change: HostChange, action: Action, participant: Participant) -> bool:
    is_write = action in (Action.CHANGE, Action.SYNC) and participant.kind is not Kind.SCHEDULER
    return is_write and not _needs_drain(change)


def _needs_drain(change: HostChange) -> bool:
    """Check mode drains nothing, so the first plan is all that can be said of a node with jobs."""
    return change.first.status is Status.BUSY and bool(change.first.schedulers)
