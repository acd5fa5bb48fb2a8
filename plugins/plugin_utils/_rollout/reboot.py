"""A reboot, which a state asks for in its `change` or its `revert`. Each way has at most one."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Sequence

from ...module_utils._core.base.errors import RebootRequired
from ...module_utils._core.base.values import switch
from .._variables import Variables
from .change import HostChange
from .participant import Participant
from .progress import HostProgress, RebootRequest
from .steps import AROUND_REBOOT, Action, Phase, Step


def requested(variables: Variables, step: Step, cause: str, is_needed: bool, decided: Sequence[str]) -> HostProgress:
    """Take a state's request, or refuse it. In its `prepare`, the state may amend the request."""
    change, name = HostChange(variables), step.participant.name if step.participant else ""
    switch_name = change.policy.reboot_switch
    if step.action is Action.RESUME or (step.phase is Phase.BACK and failed_in(change, step.participant)):
        raise RebootRequired(cause)  # A reboot that has not helped is not tried again.
    if is_needed and switch_name is None:
        raise RebootRequired(f"{cause} The playbook {change.policy.name} never reboots a host.")
    if is_needed and not switch(variables, str(switch_name)):
        raise RebootRequired(f"{cause} Set `{switch_name}: true` to let the role reboot this host.")
    is_needed = is_needed or any(plan.needs_reboot for plan in change.first.states.values())
    request = RebootRequest(by=name, is_needed=is_needed, decided=list(decided))
    return replace(change.progress, reboots={**change.progress.reboots, step.phase.value: request})


def failed_in(change: HostChange, participant: Participant | None) -> Action | None:
    """The participant's own step that failed. The steps around a reboot count as the change that asked for it."""
    failed, request = change.failed_step, change.reboot(Phase.FORWARD)
    if failed is None or participant is None or failed.action is Action.VERIFY:
        return None
    if failed.action in AROUND_REBOOT and request and failed.action is not Action.RESUME:
        return Action.CHANGE if request["by"] == participant.name else None
    own = Action.CHANGE if failed.action is Action.RESUME else failed.action
    return own if failed.participant is participant else None


def is_due(change: HostChange, step: Step, has_work: Callable[[Participant], bool]) -> bool:
    """`has_work` says whether a state has something to change, or to revert."""
    request = change.reboot(step.phase)
    if request is None:
        return False
    failed = [Step.of(failure["step"]) for failure in change.progress.failures_in(step.phase)]
    failed = [one for one in failed if one.action in AROUND_REBOOT]
    if step.action is Action.RESTORE_SERVICES:
        return not any(one.action is Action.VACATE for one in failed)
    if step.action is Action.RESUME and step.phase is Phase.BACK and step.participant:
        # What cannot go back with a reboot is no reason to leave the later states changed.
        is_blocked = bool(failed) and request["by"] == step.participant.name
        return not is_blocked and change.follows_reboot(step.participant, step.phase) and has_work(step.participant)
    if failed:
        return False
    if step.action in (Action.VACATE, Action.REBOOT, Action.REJOIN):
        is_own = not step.participant or step.participant.name in change.first.schedulers
        return is_own and (request["is_needed"] or step.action is Action.REJOIN)
    return not step.participant or (change.follows_reboot(step.participant, step.phase) and has_work(step.participant))
