"""Bring a host to a request: snapshot, plan, execute, report. All four MIG modules end here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Callable, Mapping, Sequence

from .. import runs
from ..errors import GpuError, host_fault
from ..followers import following
from ..holders.rule import BusyRule
from ..settings.keeping import keeping_settings
from ..supervision import Waiting, supervised
from ..values import MAX_SECONDS, whole_number
from .driver import Driver
from .executor import Execution
from .facts import devices
from .goals import layout_goals
from .holders import Watch, mark
from .host_plan import HostPlan, created, predicted, retry_while_busy
from .layout import describe_layout, parse_layout
from .model import Gpu, Request
from .nvml import session
from .picture import diff
from .planner import Plan, plan_gpu
from .slice_names import store as store_names
from .steps import DISABLE, ENABLE


def apply_layout(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    change = _Change(partial(layout_goals, parse_layout(options["layout"])), options, check_mode, options["on_busy"])
    timeout = whole_number(options["timeout"], "`timeout`", MAX_SECONDS)
    begun: dict[str, Any] = {}  # What earlier attempts did before a GPU became busy.

    def with_begun(result: Mapping[str, Any]) -> dict[str, Any]:
        return {**result, **begun, "actions": begun["actions"] + result.get("actions", [])} if begun else {**result}

    def attempt() -> dict[str, Any]:
        try:
            return with_begun(change.make())
        except GpuError as error:
            error.details = with_begun(error.details)
            if error.details.get("changed") and "busy_gpus" in error.details:
                begun.update({key: error.details[key] for key in ("changed", "actions", "previous_layout")})
            raise

    patience = timeout if options["on_busy"] == "wait" and not check_mode else 0
    return without_created(retry_while_busy(attempt, patience, Waiting(timeout).sleep))


def without_created(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key != "created"}


def apply_request(
    request: Request, options: Mapping[str, Any], check_mode: bool, leave_pending: bool = False
) -> dict[str, Any]:
    result = _Change(request, options, check_mode, "fail", leave_pending).make()
    layout_only = ("previous_layout", "skipped_gpus")
    return {key: value for key, value in result.items() if key not in layout_only}


@dataclass(frozen=True)
class _Change:
    request: Request
    options: Mapping[str, Any]
    check_mode: bool
    on_busy: str
    leave_pending: bool = False

    def make(self) -> dict[str, Any]:
        rule = BusyRule(self.options["protect"], self.options["services"], runs.holders_before_change("mig"))
        return supervised(partial(self._converge, rule), self.options, self.check_mode)

    def _converge(self, rule: BusyRule, announce: Callable[[str], None]) -> dict[str, Any]:
        with session() as nvml:
            driver = Driver(nvml)
            watch = Watch(driver, rule, driver.snapshot())
            host = HostPlan(watch.first, self.request)
            previous = describe_layout(host.gpus)
            plans = self._unblocked_plans(host)
            warnings: list[str] = []
            if self.check_mode or not plans:
                result = self._prediction(host, [*plans, *host.renamings])
                if not self.check_mode and host.renamings:
                    with following([plan.before for plan in host.renamings]) as warnings:
                        store_names(_named(host.gpus, host.renamings))
                elif not self.check_mode:
                    store_names(host.gpus)
            else:
                store_names(host.gpus)  # A name whose slice is gone must not fall to a new one in its place.
                switching = [plan.before for plan in plans if plan.before.enabled != plan.after.enabled]
                try:
                    with runs.writing_devices("mig", previous, rule.known), following(
                        [plan.before for plan in (*plans, *host.renamings)]
                    ) as stale, keeping_settings(nvml, switching, announce) as warnings:
                        result = self._execute(driver, watch, host, rule, announce)
                    warnings += stale
                except GpuError as error:
                    if error.details.get("left"):
                        error.details["previous_layout"] = previous
                    raise
                if host.busy and self.on_busy != "skip":
                    kept = {key: result[key] for key in ("changed", "actions", "diff")}
                    raise host.busy_error(waitable=self.on_busy == "wait", previous_layout=previous, **kept)
        skipped = host.busy if self.on_busy == "skip" else {}
        warnings += [f"Skipped: {error}" for error in skipped.values()]
        if not host.goals:
            warnings.append("The request matches no GPU on this host that it could apply to, so it changes nothing.")
        return {**result, "previous_layout": previous, "skipped_gpus": list(skipped), "warnings": warnings}

    def _unblocked_plans(self, host: HostPlan) -> list[Plan]:
        if not host.busy or self.on_busy == "skip":
            return host.plans
        later = host.once_free() if self.on_busy == "wait" else None
        if later is not None and self.check_mode:
            return later
        raise host.busy_error(waitable=later is not None)

    def _prediction(self, host: HostPlan, plans: Sequence[Plan]) -> dict[str, Any]:
        # A mode that is pending already will most likely stay so, and asking again is then no change.
        waiting = [plan for plan in plans if self.leave_pending and _only_asks_again(plan)]
        result = predicted(host.gpus, [plan for plan in plans if plan not in waiting])
        return {**result, "provisional": result["provisional"] or bool(waiting), "reboot_required": bool(waiting)}

    def _execute(
        self, driver: Driver, watch: Watch, host: HostPlan, rule: BusyRule, announce: Callable[[str], None]
    ) -> dict[str, Any]:
        """Carry the host's plans out. The GPUs that become busy meanwhile are added to its busy ones."""
        found = {gpu.index: gpu for gpu in host.gpus}

        def replan(gpu: Gpu) -> Plan:
            # The driver may list its profiles only once the mode is on.
            has_new_mode = gpu.enabled != found[gpu.index].enabled
            goals = self.request(list({**found, gpu.index: gpu}.values())) if has_new_mode else host.goals
            return plan_gpu(gpu, goals[gpu.index])

        execution = Execution(driver, watch, replan, self.leave_pending, announce)
        execution.run(host.plans, stop_at_busy=self.on_busy != "skip")
        host.busy.update(execution.busy)
        try:
            found_now = mark(driver.snapshot(), rule)
            settled = [
                gpu for gpu in found_now if gpu.index in host.goals.keys() - host.busy.keys() - execution.pending.keys()
            ]
            now = {gpu.index: gpu for gpu in _named(found_now, list(map(replan, settled)))}
            store_names(list(now.values()))
        except (GpuError, OSError) as error:
            fault = host_fault(error)
            fault.details.update(changed=True, actions=[step.as_dict() for step in execution.done])
            raise fault from None
        idle = {plan.before.index for plan in host.plans if _only_asks_again(plan)}.intersection(execution.pending)
        done = sorted((step for step in execution.done if step.gpu.index not in idle), key=lambda step: step.gpu.index)
        changed = {step.gpu.index for step in done}.difference(execution.busy)
        reached = [*(plan for plan in host.plans if plan.before.index in changed), *host.renamings]
        return {
            "changed": bool(done or host.renamings),
            "actions": [step.as_dict() for step in done],
            "devices": [device for gpu in now.values() for device in devices(gpu)],
            "created": created(done, now),
            "diff": diff([replace(plan, after=now[plan.before.index], provisional=False) for plan in reached]),
            "provisional": False,
            "reboot_required": bool(execution.pending),
            "msg": " ".join(execution.pending.values()),
        }


def _named(gpus: Sequence[Gpu], plans: Sequence[Plan]) -> list[Gpu]:
    """The GPUs with the names of those plans that need no write. A name that one takes leaves any other."""
    after = {plan.after.index: plan.after for plan in plans if not plan.steps}
    taken = {name for gpu in after.values() for name in gpu.names}

    def without_taken(gpu: Gpu) -> Gpu:
        return replace(
            gpu, instances=tuple(replace(one, name=None) if one.name in taken else one for one in gpu.instances)
        )

    return [after.get(gpu.index) or without_taken(gpu) for gpu in gpus]


def _only_asks_again(plan: Plan) -> bool:
    return [step.action for step in plan.steps] in ([ENABLE], [DISABLE]) and plan.before.pending != plan.before.enabled
