"""What the playbooks and the rollout role ask, through the lookup. Each answer is a list, as a lookup's must be."""

from __future__ import annotations

import zlib
from typing import Any, Callable

from .._variables import Variables
from .batches import decide, follows_failure, stored_decision
from .change import HostChange
from .context import context_for
from .policy import Policy
from .progress import HostProgress, first_plans, has_other_participants
from .registry import FIRST
from .scheduler import StepScheduler
from .selection import ENTRY
from .steps import SECTIONS, Action, Phase, Step
from .summary import Summary


def _hosts(variables: Variables) -> list[str]:
    # Ansible asks before the run too, as for `--list-hosts`.
    localhost = variables.as_given.get("hostvars", {}).get("localhost", {})
    hosts = Policy.of(variables).hosts({"localhost": localhost, "gpu_hosts": variables.get("gpu_hosts")}) or "!all"
    return list(hosts) if isinstance(hosts, (list, tuple)) else [str(hosts)]


def _steps(variables: Variables, section: str) -> list[dict[str, Any]]:
    if SECTIONS[section][0] is Phase.CLOSING and not _may_change(variables):
        return []
    change = HostChange(variables)
    steps = StepScheduler(change).steps_for(section)
    # Ansible merges the equal items of different hosts, and would then lose the order of one of them.
    mark = zlib.crc32(",".join(step.key for step in steps).encode())
    return [
        {
            "key": step.key,
            "title": step.title,
            "role": step.participant.full_role if step.participant else "slicewise.gpu.rollout",
            "file": _task_file(change, step),
            "is_timed": step.rule.is_timed,
            "is_read_back": step.rule.is_read_back and step.phase is not Phase.BACK,
            "mark": mark,
        }
        for step in steps
    ]


def _task_file(change: HostChange, step: Step) -> str:
    has_file = step.participant is not None and step.action.value in step.participant.task_files
    if step.action is not Action.RESUME:
        return step.action.value if has_file else step.rule.file or step.action.value
    request = change.reboot(step.phase)
    if has_file and request and step.participant and request["by"] == step.participant.name:
        return step.action.value
    return (Action.REVERT if step.phase is Phase.BACK else Action.CHANGE).value


def _may_change(variables: Variables) -> bool:
    return ENTRY in variables or stored_decision(variables)["may_change"]


def _left_services_stopped(variables: Variables) -> bool:
    plans = first_plans(variables.as_given, ENTRY in variables).states.values()
    return _may_change(variables) and any(plan.left_services_stopped for plan in plans)


def _closing_hosts(variables: Variables) -> list[str]:
    is_decided = "_gpu_rollout" in variables.as_given.get("hostvars", {}).get("localhost", {})
    return (Summary(variables).closing_hosts() if is_decided else []) or ["!all"]


def _rollback_file(variables: Variables) -> list[dict[str, Any]]:
    # A pass of rebalance must not replace the way back from the last apply.
    is_wanted = variables.text("gpu_rollback_file") and not Policy.of(variables).unattended
    layouts = Summary(variables).previous_layouts() if is_wanted else {}
    return [{"all": {"hosts": layouts}}] if layouts else []


def _needs_final_steps(variables: Variables) -> bool:
    summary, name = Summary(variables), variables.as_given["inventory_hostname"]
    is_due = summary.is_short(name) or name in summary.decision["sharing"]
    return is_due or bool(summary.setback(name) or _rollback_file(variables))


QUESTIONS: dict[str, Callable[..., list[Any]]] = {
    "hosts": _hosts,
    "first_role": lambda variables: [FIRST.full_role],
    "has_other_participants": lambda variables: [has_other_participants(variables.as_given)],
    "decision": lambda variables: [decide(variables)],
    "follows_failure": lambda variables: [follows_failure(variables)],
    "needs_steps": lambda variables: [HostProgress.read(variables.as_given).found.needs_steps(Policy.of(variables))],
    "steps": _steps,
    "is_due": lambda variables, step: [StepScheduler(HostChange(variables)).is_due(Step.of(step))],
    "context": lambda variables, step: [context_for(HostChange(variables), Step.of(step))],
    "has_failed": lambda variables: [HostChange(variables).cause is not None],
    "closing_hosts": _closing_hosts,
    "rollback_file": _rollback_file,
    "setback": lambda variables: list(filter(None, [Summary(variables).setback(variables["inventory_hostname"])])),
    "needs_final_steps": lambda variables: [_needs_final_steps(variables)],
    "left_services_stopped": lambda variables: [_left_services_stopped(variables)],
}
