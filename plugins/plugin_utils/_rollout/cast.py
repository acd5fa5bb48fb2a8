"""Who takes part on a host, through whichever door the run came in."""

from __future__ import annotations

from typing import Any, Mapping

from ...module_utils._core.base.values import clean
from ...module_utils._core.run.plans import Status
from .finding import Finding
from .participant import Kind, Participant
from .registry import BY_NAME, PARTICIPANTS, refuse_two_schedulers, switched_on

# Names the participant whose role was called. The playbooks leave it unset.
DOOR = "_gpu_door"


def invited(variables: Mapping[str, Any]) -> list[str]:
    """The participants to plan. A role that changes devices brings along the consumers of those."""
    door = BY_NAME.get(variables.get(DOOR, ""))
    if door is None:
        return [participant.name for participant in switched_on(variables)]
    guests = [other for other in PARTICIPANTS if door.kind is Kind.STATE and _is_guest(other, variables)]
    refuse_two_schedulers([door, *guests, *switched_on(variables)])
    return [participant.name for participant in PARTICIPANTS if participant is door or participant in guests]


def counted(found: Finding, variables: Mapping[str, Any]) -> Finding:
    """Leave out the guests of a role that have no part in its work: a later role may be about to set them up."""
    door = variables.get(DOOR)
    if door is None:
        return found
    # A scheduler that hands out the GPUs has a part, whoever has set it up.
    present = found.plans[door].schedulers
    guests = {name: plan for name, plan in found.plans.items() if name != door and (name in present or not plan.absent)}
    if not (found.plans[door].disruptive or found.plans[door].renames or found.plans[door].restores) and not any(
        plan.held for plan in guests.values()
    ):
        # A run that was killed right after its change has left stale followers.
        guests = {
            name: plan
            for name, plan in guests.items()
            if BY_NAME[name].kind is Kind.FOLLOWER
            and plan.status is Status.DIFFERS
            and not (plan.disruptive or _is_in_play(BY_NAME[name], variables))
        }
    return Finding({name: plan for name, plan in found.plans.items() if name == door or name in guests})


def bystanders(found: Finding) -> list[str]:
    """The followers that were not planned, and must hear of new devices all the same."""
    records = {record for plan in found.plans.values() for record in plan.records}
    names = [one.name for one in PARTICIPANTS if one.follows_record and one.name in records - set(found.plans)]
    return names if found.outdates_followers else []


def _is_guest(participant: Participant, variables: Mapping[str, Any]) -> bool:
    if participant.kind is Kind.STATE:
        return participant.is_volatile and participant.is_switched_on(variables)
    answer = variables.get(participant.variable or "")
    if participant.kind is Kind.SCHEDULER and (answer is None or not clean(answer)):
        # Its own role would drain the host only after the devices have changed.
        return _is_in_play(participant, variables)
    return participant.is_switched_on(variables)


def _is_in_play(participant: Participant, variables: Mapping[str, Any]) -> bool:
    return any(map(participant.is_named, variables["ansible_play_role_names"]))
