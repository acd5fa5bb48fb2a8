"""What a step's task file finds in `_gpu_step`."""

from __future__ import annotations

from typing import Any, Mapping, TypedDict

from ...module_utils._core.run.parts import MIG
from . import reboot, undo
from .change import HostChange
from .outcome import Closing, closing
from .steps import Action, Phase, Step


class StepContext(TypedDict):
    key: str  # The same on all hosts that take the step together.
    action: str  # A plan is asked for as `plan`, `review`, `wait` and `verify`.
    change_id: str | None  # The same in all steps of one host's change. None in the first plan.
    plan: Mapping[str, Any]  # Its own plan from before the change, with every key that it gave.
    is_implied: bool  # Another participant's role was called, so this one's own parameters are not in scope.
    wave: int

    # From the policy.
    layouts: str
    may_change: bool
    may_wait: bool
    may_evict: bool
    unattended: bool
    reservation: str | None

    # From the states' plans.
    disruptive: bool  # Of the whole host.
    devices_will_change: bool  # In the first plan.
    coming_gpus: list[Mapping[str, Any]]  # In the first plan.
    in_the_way: list[Mapping[str, Any]]  # The holders that may be evicted.

    # On the way back.
    going_back: bool
    failed_in: str | None  # Its own step that failed, if that is why the host goes back.
    is_deferred: bool  # A job was in the way, and nothing else went wrong.
    earlier_layout: Any  # What to go back to in place of the previous layout, after a run that was interrupted.
    stuck: str | None  # Why `release` must keep the host out of service.

    # For the roll-out's own steps and modules.
    site_file: str | None
    decided: list[str]  # The GPUs whose slices are not to be put back, since a layout is about to decide them.
    closing: Closing | None
    run: dict[str, Any] | None  # By this, the modules that change the host know this run from another.


def context_for(change: HostChange, step: Step) -> StepContext:
    policy, participant, is_back = change.policy, step.participant, step.phase is Phase.BACK
    coming = list(change.latest.states.values()) if step.phase is Phase.PLANNING and policy.plans_ahead else []
    failed_in = reboot.failed_in(change, participant) if is_back else None
    stuck = undo.keeping_out_of_service(change) if is_back else []
    return StepContext(
        key=step.key,
        action=step.action.value,
        change_id=change.progress.id,
        plan=change.progress.first_plans.get(participant.name) or {} if participant else {},
        is_implied=participant is not None and change.entry not in (None, participant.name),
        wave=change.progress.wave,
        layouts=policy.layouts.value,
        may_change=policy.may_change,
        may_wait=policy.may_wait,
        may_evict=policy.may_evict,
        unattended=policy.unattended,
        reservation=policy.reservation,
        disruptive=any(plan.disruptive for plan in change.first.plans.values()),
        devices_will_change=any(plan.disruptive for plan in coming),
        coming_gpus=[gpu for plan in coming for gpu in plan.coming_gpus],
        in_the_way=change.latest.in_the_way if policy.may_evict else [],
        going_back=is_back,
        failed_in=failed_in.value if failed_in else None,
        is_deferred=is_back and change.is_deferred,
        earlier_layout=change.earlier_layout(participant) if participant and is_back else None,
        stuck=stuck[0]["summary"] if stuck else None,
        site_file=change.progress.site_files.get(step.action.value),
        decided=_decided(change, step),
        closing=closing(change) if step.action is Action.RECORD else None,
        run=_run_option(change, step),
    )


def _decided(change: HostChange, step: Step) -> list[str]:
    if step.action is Action.PUT_BACK and (request := change.reboot(step.phase)):
        return request["decided"]
    plans = change.first.states.values() if step == Step(Phase.FORWARD, Action.RECOVER) else ()
    return [address for plan in plans for address, parts in plan.covers.items() if MIG in parts]


def _run_option(change: HostChange, step: Step) -> dict[str, Any] | None:
    if step.phase is Phase.PLANNING or step.rule.file == "site_tasks":
        return None
    seen = next((plan.stamp for plan in change.first.states.values() if plan.stamp is not None), None)
    return {"seen": seen, "timeout": change.progress.task_seconds, "going_back": step.phase is Phase.BACK}
