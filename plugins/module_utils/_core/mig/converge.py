"""Bring a host to a request: snapshot, plan, execute, report. All four MIG modules end here."""

from __future__ import annotations

import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Mapping, Sequence, TypeVar

from ..errors import Busy, GpuError
from ..records import host_lock
from ..values import whole_number
from .driver import Driver
from .facts import devices
from .goals import layout_goals
from .holders import PROTECTED, BusyRule
from .layout import describe_layout, parse_layout
from .model import Gpu, Request
from .nvml import session
from .picture import diff
from .planner import Plan, plan_gpu, plan_host, without_holders
from .steps import DISABLE, ENABLE

MAX_TIMEOUT_SECONDS = 30 * 24 * 3600
POLL_SECONDS = 2

Result = TypeVar("Result")


class HostPlan:
    """A request planned on one snapshot."""

    def __init__(self, gpus: Sequence[Gpu], request: Request) -> None:
        self.gpus = gpus
        self.goals = request(gpus)
        plans, self.busy = plan_host(gpus, self.goals)
        self.plans = [plan for plan in plans if plan.steps]

    def once_free(self) -> list[Plan] | None:
        """Plan as if the jobs in the way had ended. None if `protect` is in the way, for that never ends."""
        freed = [without_holders(gpu, keep=PROTECTED) for gpu in self.gpus if gpu.index in self.busy]
        plans, still_busy = plan_host(freed, self.goals)
        if still_busy:
            return None
        by_index = {gpu.index: gpu for gpu in self.gpus}
        later = [replace(plan, before=by_index[plan.before.index], provisional=True) for plan in plans]
        return sorted([*self.plans, *later], key=lambda plan: plan.before.index)

    def busy_error(self) -> Busy:
        return Busy(" ".join(map(str, self.busy.values())), busy_gpus=list(self.busy))


def apply_layout(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    request = partial(layout_goals, parse_layout(options["layout"]))
    rule = BusyRule(options["protect"], options["services"])
    timeout = whole_number(options["timeout"], "`timeout`", MAX_TIMEOUT_SECONDS)
    attempt = partial(_converge, request, rule, check_mode, options["on_busy"], leave_pending=False)
    return retry_while_busy(attempt, timeout if options["on_busy"] == "wait" and not check_mode else 0)


def apply_request(
    request: Request, options: Mapping[str, Any], check_mode: bool, leave_pending: bool = False
) -> dict[str, Any]:
    rule = BusyRule(options["protect"], options["services"])
    result = _converge(request, rule, check_mode, "fail", leave_pending)
    layout_only = ("previous_layout", "skipped_gpus")
    return {key: value for key, value in result.items() if key not in layout_only}


def retry_while_busy(attempt: Callable[[], Result], timeout: float) -> Result:
    """Wait between attempts with NVML shut down and the lock released, so that the wait holds nothing."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return attempt()
        except Busy as error:
            if not timeout or not error.details.get("waitable"):
                raise
            if time.monotonic() >= deadline:
                raise Busy(f"Waited {timeout:g} seconds. {error}", **error.details) from None
        time.sleep(max(0, min(POLL_SECONDS, deadline - time.monotonic())))


def predicted(gpus: Sequence[Gpu], plans: Sequence[Plan]) -> dict[str, Any]:
    """Report plans that were not carried out."""
    after = {plan.after.index: plan.after for plan in plans}
    return {
        "changed": bool(plans),
        "actions": [step.as_dict() for plan in plans for step in plan.steps],
        # The driver may renumber the devices of a GPU that changes.
        "devices": [
            {**device, "selector": None} if gpu.index in after and device["profile"] else device
            for gpu in gpus
            for device in devices(after.get(gpu.index, gpu))
        ],
        "diff": diff(plans),
        "provisional": any(plan.provisional for plan in plans),
    }


def _converge(request: Request, rule: BusyRule, check_mode: bool, on_busy: str, leave_pending: bool) -> dict[str, Any]:
    with nullcontext() if check_mode else host_lock(), session() as nvml:
        driver = Driver(nvml)
        host = HostPlan(rule.mark(driver.snapshot()), request)
        plans = _unblocked_plans(host, on_busy, check_mode)
        if check_mode or not plans:
            result = _prediction(host, plans, leave_pending)
        else:
            try:
                result = _execute(driver, host, plans, request, rule, leave_pending)
            except GpuError as error:
                if error.details.get("left"):
                    error.details["previous_layout"] = describe_layout(host.gpus)
                raise
    skipped = host.busy if on_busy == "skip" else {}
    warnings = [f"Skipped: {error}" for error in skipped.values()]
    if not host.goals:
        warnings.append("The request matches no GPU on this host that it could apply to, so it changes nothing.")
    return {
        **result,
        "previous_layout": describe_layout(host.gpus),
        "skipped_gpus": list(skipped),
        "warnings": warnings,
    }


def _unblocked_plans(host: HostPlan, on_busy: str, check_mode: bool) -> list[Plan]:
    if not host.busy or on_busy == "skip":
        return host.plans
    later = host.once_free() if on_busy == "wait" else None
    if later is not None and check_mode:
        return later
    error = host.busy_error()
    error.details["waitable"] = later is not None
    raise error


def _prediction(host: HostPlan, plans: Sequence[Plan], leave_pending: bool) -> dict[str, Any]:
    # A mode that is pending already will most likely stay so, and asking again is then no change.
    waiting = [plan for plan in plans if leave_pending and _only_asks_again(plan)]
    result = predicted(host.gpus, [plan for plan in plans if plan not in waiting])
    return {**result, "provisional": result["provisional"] or bool(waiting), "reboot_required": bool(waiting)}


def _only_asks_again(plan: Plan) -> bool:
    return [step.action for step in plan.steps] in ([ENABLE], [DISABLE]) and plan.before.pending != plan.before.enabled


def _execute(
    driver: Driver, host: HostPlan, plans: Sequence[Plan], request: Request, rule: BusyRule, leave_pending: bool
) -> dict[str, Any]:
    # A host compiles what it imports on every run, and most runs change nothing.
    from .executor import Execution

    def replan(gpu: Gpu) -> Plan:
        goal = host.goals[gpu.index]
        if gpu.enabled != next(plan.before.enabled for plan in plans if plan.before.index == gpu.index):
            # The driver may list its profiles only now.
            goal = request([gpu if other.index == gpu.index else other for other in host.gpus])[gpu.index]
        return plan_gpu(gpu, goal)

    execution = Execution(driver, leave_pending)
    execution.run(plans, replan)
    try:
        now = {gpu.index: gpu for gpu in rule.mark(driver.snapshot())}
    except GpuError as error:
        error.details.update(changed=True, actions=[step.as_dict() for step in execution.done])
        raise
    idle = {plan.before.index for plan in plans if _only_asks_again(plan)}.intersection(execution.pending)
    done = sorted((step for step in execution.done if step.gpu.index not in idle), key=lambda step: step.gpu.index)
    reached = [
        replace(plan, after=now[plan.before.index], provisional=False)
        for plan in plans
        if plan.before.index not in idle
    ]
    return {
        "changed": bool(done),
        "actions": [step.as_dict() for step in done],
        "devices": [device for gpu in now.values() for device in devices(gpu)],
        "diff": diff(reached),
        "provisional": False,
        "reboot_required": bool(execution.pending),
        "msg": " ".join(execution.pending.values()),
    }
