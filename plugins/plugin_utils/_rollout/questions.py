"""What the playbooks and the rollout role ask, through the lookup. Each answer is a list, as a lookup's must be."""

from __future__ import annotations

import zlib
from typing import Any, Callable

from .._variables import Variables
from .cast import DOOR
from .course import Brief, Course
from .participant import REBALANCE
from .registry import FIRST
from .steps import Action, Phase, Step
from .summary import Summary
from .triage import follows_failure, stored_triage, triage
from .turn import Turn, surveyed

# The others wait for jobs, or are the site's.
_TIMED = (
    Action.PLAN,
    Action.REVIEW,
    Action.REPLAN,
    Action.PREPARE,
    Action.CHANGE,
    Action.SYNC,
    Action.REVERT,
    Action.SETTLE,
)
_TASK_FILES = {Action.BEFORE: "site_tasks", Action.AFTER: "site_tasks", Action.REVIEW: "plan", Action.REPLAN: "plan"}


def _route(variables: Variables, phase: str) -> list[dict[str, Any]]:
    if Phase(phase) is Phase.CLOSING and not _may_change(variables):
        return []
    route = Course(variables.as_given).route(Phase(phase))
    # Ansible merges the equal items of different hosts, and would then lose the order of one of them.
    mark = zlib.crc32(",".join(step.name for step in route).encode())
    return [{"name": step.name, "route": mark, "is_timed": step.action in _TIMED, **_task_file(step)} for step in route]


def _task_file(step: Step) -> dict[str, str]:
    role = step.participant.role if step.participant else "slicewise.gpu.rollout"
    return {"role": role, "file": _TASK_FILES.get(step.action, step.action.value)}


def _brief(variables: Variables, step: str) -> Brief:
    return Course(variables.as_given).brief(Step.named(step))


def _may_change(variables: Variables) -> bool:
    return DOOR in variables or stored_triage(variables)["may_change"]


def _owes_services(variables: Variables) -> bool:
    found = surveyed(variables.as_given, DOOR in variables)
    return _may_change(variables) and found.owes_services


def _closing_hosts(variables: Variables) -> list[str]:
    # Ansible asks before the run too, as for `--list-hosts`.
    is_decided = "_gpu_rollout" in variables.as_given.get("hostvars", {}).get("localhost", {})
    return (Summary(variables).closing_hosts() if is_decided else []) or ["!all"]


def _rollback(variables: Variables) -> list[dict[str, Any]]:
    # A pass of rebalance must not replace the way back from the last apply.
    is_wanted = variables.text("gpu_rollback_file") and not variables.get(REBALANCE)
    layouts = Summary(variables).previous_layouts() if is_wanted else {}
    return [{"all": {"hosts": layouts}}] if layouts else []


def _has_loose_ends(variables: Variables) -> bool:
    summary, name = Summary(variables), variables.as_given["inventory_hostname"]
    is_due = summary.is_short(name) or name in summary.triage["sharing"]
    return is_due or bool(summary.setback(name) or _rollback(variables))


QUESTIONS: dict[str, Callable[..., list[Any]]] = {
    "first_role": lambda variables: [FIRST.role],
    "has_company": lambda variables: [bool(variables.as_given.get(FIRST.plan_variable, {}).get("chains"))],
    "triage": lambda variables: [triage(variables)],
    "follows_failure": lambda variables: [follows_failure(variables)],
    "needs_turn": lambda variables: [Turn.read(variables.as_given).found.needs_turn],
    "route": _route,
    "is_due": lambda variables, step: [Course(variables.as_given).is_due(Step.named(step))],
    "brief": lambda variables, step: [_brief(variables, step)],
    "closing_hosts": _closing_hosts,
    "rollback": _rollback,
    "setback": lambda variables: list(filter(None, [Summary(variables).setback(variables["inventory_hostname"])])),
    "has_loose_ends": lambda variables: [_has_loose_ends(variables)],
    "owes_services": lambda variables: [_owes_services(variables)],
}
