"""The record of one host's way through the steps. It lives in the variable `_gpu_turn`."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, Mapping, TypedDict

from ...module_utils._core.base.values import DEFAULT_CHANGE_TIMEOUT, number
from ...module_utils._core.run.plans import Plan, Status
from .._variables import Variables, change_timeout
from . import cast
from .finding import Finding
from .registry import BY_NAME, FIRST
from .steps import SITE_ACTIONS, Phase, Step

VARIABLE = "_gpu_turn"
IN_SITE_TASKS = "_rollout_in_site_tasks"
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


def failure_of(step: Step, result: Mapping[str, Any]) -> Failure:
    cause = next((item for item in result.get("results", ()) if item.get("failed")), result)
    return Failure(
        step=step.name,
        summary=" ".join(str(cause.get("msg") or "A task failed.").split()),
        reason=cause.get("reason") or "driver",
        is_refusal=cause.get("reason") == "busy" and "undone" not in cause,
        is_undone=bool(cause.get("undone")),
        is_hung=bool(cause.get("hung")),
        is_overtaken=bool(cause.get("overtaken")),
    )


@dataclass(frozen=True)
class Turn:
    members: list[str]  # The participants that are planned.
    failures: list[Failure] = field(default_factory=list)

    # Set when it opens.
    run: str | None = None
    id: str | None = None
    first_plans: dict[str, Any] = field(default_factory=dict)
    bystanders: list[str] = field(default_factory=list)
    site_files: dict[str, str] = field(default_factory=dict)
    wave: int = 0
    task_seconds: int = DEFAULT_CHANGE_TIMEOUT + GRACE_SECONDS

    # Set when it closes. Until then it reads as a failure.
    outcome: str = Outcome.FAILED.value
    summary: str = "The change was cut short."
    way_back: dict[str, Any] | None = None  # The variables that undo what it has changed.

    @classmethod
    def read(cls, host: Mapping[str, Any]) -> Turn:
        stored = host.get(VARIABLE) or {}
        return cls(**{"members": [], **{key.name: stored[key.name] for key in fields(cls) if key.name in stored}})

    def stored(self) -> dict[str, Any]:
        return {key.name: getattr(self, key.name) for key in fields(self)}

    @property
    def found(self) -> Finding:
        """What the plans said before the change."""
        return Finding({name: Plan.read(plan, name) for name, plan in self.first_plans.items()})

    def with_failure(self, step: Step, result: Mapping[str, Any]) -> Turn:
        return replace(self, failures=[*self.failures, failure_of(step, result)])

    def failures_in(self, phase: Phase) -> list[Failure]:
        return [failure for failure in self.failures if Step.named(failure["step"]).phase is phase]


def surveyed(host: Mapping[str, Any], is_role: bool = False) -> Finding:
    """What the first round of planning found. A playbook's host that has one participant has no turn yet."""
    if not is_role and not (host.get(FIRST.plan_variable) or {}).get("chains"):
        return Finding.read([FIRST.name], host)
    turn = Turn.read(host)
    plans = dict(Finding.read(turn.members or [FIRST.name], host).plans)
    if not turn.members:
        plans[FIRST.name] = Plan(Status.BROKEN, "The host's other participants were not planned.")
    for failure in turn.failures_in(Phase.SURVEY):
        participant = Step.named(failure["step"]).participant or FIRST
        plans[participant.name] = Plan(Status.BROKEN, failure["summary"])
    return Finding(plans)


def opened(variables: Variables, run: str | None) -> Turn:
    host = variables.as_given
    found = cast.counted(surveyed(host, cast.DOOR in variables), variables)
    results = {name: host.get(BY_NAME[name].plan_variable) or {} for name in found.plans}
    # The site's tasks may call a role, which must not call them again.
    files = (
        {} if IN_SITE_TASKS in variables else {action.value: variables.text(action.value) for action in SITE_ACTIONS}
    )
    return Turn(
        members=list(found.plans),
        run=run,
        id=uuid.uuid4().hex,
        first_plans={name: _kept(results[name], plan) for name, plan in found.plans.items()},
        bystanders=cast.bystanders(found),
        site_files={action: file for action, file in files.items() if file},
        wave=list(host["ansible_play_batch"]).index(host["inventory_hostname"]) // wave_size(variables),
        task_seconds=change_timeout(variables) + GRACE_SECONDS,
    )


def wave_size(variables: Mapping[str, Any]) -> int:
    return number(variables, "gpu_wave", DEFAULT_WAVE, MOST_HOSTS)


def _kept(result: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    """The plan has the last word, since a step that failed may have left an older result."""
    own_keys = {key: value for key, value in result.items() if key != "invocation"}
    return {**own_keys, "status": plan.status.value, "summary": plan.summary}
