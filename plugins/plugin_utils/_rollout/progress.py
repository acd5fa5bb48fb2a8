"""The record of one host's way through the steps. It lives in the variable `_gpu_progress`."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, Mapping, TypedDict

from ...module_utils._core.base.values import DEFAULT_CHANGE_TIMEOUT, number
from ...module_utils._core.run.plans import Status
from .._variables import Variables, change_timeout
from .host_plans import HostPlans
from .policy import Policy
from .registry import BY_NAME, FIRST
from .selection import ENTRY, taking_part
from .steps import SITE_ACTIONS, Phase, Step

VARIABLE = "_gpu_progress"
DEFAULT_WAVE = 5
MOST_HOSTS = 100_000
# A module that gives up on the driver can say more than Ansible does when it gives up on the module.
GRACE_SECONDS = 60


class Outcome(str, Enum):
    CHANGED = "changed"
    DIFFERS = "differs"
    UNCHANGED = "unchanged"
    UNMANAGED = "unmanaged"
    DEFERRED = "deferred"
    FAILED = "failed"
    NOT_REACHED = "not_reached"


class Failure(TypedDict):
    step: str
    summary: str
    reason: str
    is_refusal: bool  # The step met a job, and had changed nothing.
    is_undone: bool  # The step has taken its own changes back, and says so.
    is_hung: bool  # The driver has stopped answering, so nothing can go back.
    is_overtaken: bool  # Another run has the host now.


class RebootRequest(TypedDict):
    by: str  # The state.
    is_needed: bool  # Otherwise the steps around a reboot are taken without one.
    decided: list[str]  # The GPUs whose slices that state decides afterwards, so that they are not put back.


def failure_of(step: Step, result: Mapping[str, Any]) -> Failure:
    cause = next((item for item in result.get("results", ()) if item.get("failed")), result)
    return Failure(
        step=step.key,
        summary=" ".join(str(cause.get("msg") or "A task failed.").split()),
        reason=cause.get("reason") or "driver",
        is_refusal=cause.get("reason") == "busy" and "undone" not in cause,
        is_undone=bool(cause.get("undone")),
        is_hung=bool(cause.get("hung")),
        is_overtaken=bool(cause.get("overtaken")),
    )


@dataclass(frozen=True)
class HostProgress:
    participants: list[str]  # Those that are planned.
    failures: list[Failure] = field(default_factory=list)
    reboots: dict[str, RebootRequest] = field(default_factory=dict)  # By phase.

    # Set when the change opens.
    rollout: str | None = None
    id: str | None = None
    first_plans: dict[str, Any] = field(default_factory=dict)
    site_files: dict[str, str] = field(default_factory=dict)
    wave: int = 0
    task_seconds: int = DEFAULT_CHANGE_TIMEOUT + GRACE_SECONDS

    # Set when it closes. Until then it reads as a failure.
    outcome: str = Outcome.FAILED.value
    summary: str = "The change was cut short."
    previous_layouts: dict[str, Any] | None = None  # The variables that undo what it has changed.

    @classmethod
    def read(cls, host: Mapping[str, Any]) -> HostProgress:
        stored = host.get(VARIABLE) or {}
        return cls(**{"participants": [], **{key.name: stored[key.name] for key in fields(cls) if key.name in stored}})

    def stored(self) -> dict[str, Any]:
        return {key.name: getattr(self, key.name) for key in fields(self)}

    @property
    def found(self) -> HostPlans:
        """What the plans said before the change."""
        return HostPlans.of(self.first_plans)

    def with_failure(self, step: Step, result: Mapping[str, Any]) -> HostProgress:
        return replace(self, failures=[*self.failures, failure_of(step, result)])

    def failures_in(self, phase: Phase) -> list[Failure]:
        return [failure for failure in self.failures if Step.of(failure["step"]).phase is phase]


def has_other_participants(host: Mapping[str, Any]) -> bool:
    return bool((host.get(FIRST.plan_variable) or {}).get("has_others"))


def first_plans(host: Mapping[str, Any], is_role: bool = False) -> HostPlans:
    """What the first round of planning found. A playbook's host that has one participant has no progress yet."""
    return HostPlans.of(_first_results(host, is_role))


def opened(variables: Variables, rollout: str | None) -> HostProgress:
    host = variables.as_given
    results = _first_results(host, ENTRY in variables)
    found = taking_part(HostPlans.of(results), variables)
    actions = SITE_ACTIONS if Policy.of(variables).runs_site_tasks else ()
    return HostProgress(
        participants=list(found.plans),
        rollout=rollout,
        id=uuid.uuid4().hex,
        first_plans={name: _without_invocation(results[name]) for name in found.plans},
        site_files={action.value: file for action in actions if (file := variables.text(action.value))},
        wave=list(host["ansible_play_batch"]).index(host["inventory_hostname"]) // wave_size(variables),
        task_seconds=change_timeout(variables) + GRACE_SECONDS,
    )


def wave_size(variables: Mapping[str, Any]) -> int:
    return number(variables, "gpu_wave", DEFAULT_WAVE, MOST_HOSTS)


def _first_results(host: Mapping[str, Any], is_role: bool) -> dict[str, Any]:
    if not (is_role or has_other_participants(host)):
        return {FIRST.name: host.get(FIRST.plan_variable)}
    progress = HostProgress.read(host)
    if not progress.participants:
        return {
            FIRST.name: {"status": Status.BROKEN.value, "summary": "The host's other participants were not planned."}
        }
    results = {name: host.get(BY_NAME[name].plan_variable) for name in progress.participants}
    # A step that failed may have left an older result.
    for failure in progress.failures_in(Phase.PLANNING):
        participant = Step.of(failure["step"]).participant or FIRST
        results[participant.name] = {"status": Status.BROKEN.value, "summary": failure["summary"]}
    return results


def _without_invocation(result: Any) -> Any:
    return {key: result[key] for key in result if key != "invocation"} if isinstance(result, Mapping) else None
