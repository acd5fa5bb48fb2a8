"""Which participants take part on a host: by the policy, the host's variables, and the role that was called."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ...module_utils._core.base.errors import Invalid
from ...module_utils._core.base.values import clean, switch
from ...module_utils._core.run.plans import Status
from .host_plans import HostPlans
from .participant import Kind, Participant
from .policy import Layouts, Policy
from .registry import BY_NAME, FIRST, PARTICIPANTS

# Names the participant whose role a play has called. The playbooks leave it unset.
ENTRY = "_gpu_entry"


def is_switched_on(participant: Participant, variables: Mapping[str, Any]) -> bool:
    policy = Policy.of(variables)
    if participant.kind is not Kind.STATE:
        return policy.plans_consumers and switch(variables, str(participant.variable))
    if policy.layouts is Layouts.NONE or participant.variable is None:
        return participant.name == policy.operation
    if participant is FIRST:
        return True
    if policy.layouts is Layouts.HISTORY:
        return goes_back(participant, variables)
    if participant.variable in variables or clean(variables.get(participant.override or "") or ""):
        return True
    return policy.layouts is Layouts.WHOLE and not participant.depends_on_states


def goes_back(participant: Participant, variables: Mapping[str, Any]) -> bool:
    """Whether the run that is being undone changed this state. A rollback applies nothing else of the inventory."""
    return participant.override in variables["_gpu_overrides"]


def switched_on(variables: Mapping[str, Any]) -> list[Participant]:
    participants = [participant for participant in PARTICIPANTS if is_switched_on(participant, variables)]
    _refuse_two_schedulers(participants)
    return participants


def to_plan(variables: Mapping[str, Any]) -> list[str]:
    """The participants to plan. A role that changes devices implies those that depend on them."""
    entry = BY_NAME.get(variables.get(ENTRY, ""))
    if entry is None:
        return [participant.name for participant in switched_on(variables)]
    if "_gpu_site_file" in variables:
        raise Invalid(
            f"The role {entry.role} cannot be called from gpu_maintenance_tasks, since it would open the host "
            "halfway. Run `apply` after the maintenance."
        )
    implied = [other for other in PARTICIPANTS if entry.kind is Kind.STATE and _is_implied(other, variables)]
    _refuse_two_schedulers([entry, *implied, *switched_on(variables)])
    return [participant.name for participant in PARTICIPANTS if participant is entry or participant in implied]


def taking_part(found: HostPlans, variables: Mapping[str, Any]) -> HostPlans:
    """Leave out the implied participants that have no part in a role's work: a later role may set them up."""
    entry = variables.get(ENTRY)
    if entry not in found.states:
        return found
    own = found.states[entry]
    # A scheduler that hands out the GPUs has a part, whoever has set it up.
    implied = found.only(name for name, plan in found.plans.items() if name in own.schedulers or not plan.absent)
    if not (own.disruptive or own.renames or own.restores or any(plan.held for plan in implied.schedulers.values())):
        # A run that was killed right after its change has left stale followers.
        implied = found.only(
            name
            for name, plan in implied.followers.items()
            if plan.status is Status.DIFFERS and not (plan.disruptive or _is_in_play(BY_NAME[name], variables))
        )
    return found.only([entry, *implied.plans])


def _is_implied(participant: Participant, variables: Mapping[str, Any]) -> bool:
    if participant.kind is Kind.STATE:
        return participant.depends_on_states and is_switched_on(participant, variables)
    answer = variables.get(participant.variable or "")
    if participant.kind is Kind.SCHEDULER and (answer is None or not clean(answer)):
        # Its own role would drain the host only after the devices have changed.
        return _is_in_play(participant, variables)
    return is_switched_on(participant, variables)


def _is_in_play(participant: Participant, variables: Mapping[str, Any]) -> bool:
    """A play with `collections` gives roles by their short names."""
    return not {participant.role, participant.full_role}.isdisjoint(variables["ansible_play_role_names"])


def _refuse_two_schedulers(participants: Iterable[Participant]) -> None:
    switches = sorted({f"`{one.variable}`" for one in participants if one.kind is Kind.SCHEDULER})
    if switches[1:]:
        raise Invalid(
            f"This host has both {' and '.join(switches)}, by its variables or by the roles of the play. "
            "Two schedulers would give one device to two jobs. Keep one."
        )
