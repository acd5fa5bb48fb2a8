"""Bring a host to a request: snapshot, plan, execute, report. All four MIG modules end here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Callable, Mapping, Sequence

from ..base.errors import Details, GpuError, RebootRequired, host_fault
from ..base.values import MAX_SECONDS, whole_number
from ..gpus.exclusion import Exclusion
from ..holders.nvidia import Watch, mark
from ..holders.rule import BusyRule
from ..nvidia.driver import Driver
from ..nvidia.facts import devices
from ..nvidia.missing_cards import refuse_missing_cards
from ..nvidia.model import Goal, Gpu, Request
from ..nvidia.nvml import session
from ..nvidia.slice_names import store as store_names
from ..run.runs import Run
from ..run.supervision import Waiting, supervised
from . import original
from .coverage import differing
from .executor import Execution
from .goals import layout_goals, passed_over
from .host_plan import HostPlan, created, predicted, retry_while_busy
from .layout import describe_layout, parse_layout
from .picture import diff
from .planner import Plan, plan_gpu
from .protect_check import refuse_mistyped_protection
from .steps import DISABLE, ENABLE, Step
from .writing import drop_converged, writing


def apply_layout(options: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    run, excluded = Run.of(options), Exclusion.of(options)
    entries = parse_layout(options["layout"])
    if run.is_reverting:
        entries = [replace(entry, chooses=replace(entry.chooses, optional=True)) for entry in entries]

    def request(gpus: Sequence[Gpu]) -> dict[int, Goal]:
        if not run.is_reverting:
            refuse_missing_cards((entry.chooses for entry in entries), gpus, None, excluded)
        return layout_goals(entries, gpus, excluded)

    change = _Change(
        request,
        options,
        run,
        excluded,
        check_mode,
        options["on_busy"],
        remarks=partial(passed_over, entries, excluded=excluded),
    )
    timeout = whole_number(options["timeout"], "`timeout`", MAX_SECONDS)
    begun: Details = {}  # What earlier attempts did before a GPU became busy.

    def with_begun(result: Mapping[str, Any]) -> Any:
        return {**result, **begun, "actions": begun["actions"] + result.get("actions", [])} if begun else {**result}

    def attempt() -> dict[str, Any]:
        try:
            return with_begun(change.make())
        except GpuError as error:
            error.details = with_begun(error.details)
            if error.details.get("changed") and "busy_gpus" in error.details:
                begun["changed"], begun["actions"] = True, error.details["actions"]
                begun["previous_layout"] = error.details["previous_layout"]
            raise

    seconds = timeout if options["on_busy"] == "wait" and not check_mode else 0
    return without_created(retry_while_busy(attempt, seconds, Waiting(run, timeout).sleep))


def without_created(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key != "created"}


def apply_request(
    request: Request, options: Mapping[str, Any], check_mode: bool, leave_pending: bool = False
) -> dict[str, Any]:
    result = _Change(request, options, Run.of(options), Exclusion.of(options), check_mode, "fail", leave_pending).make()
    layout_only = ("previous_layout", "skipped_gpus")
    return {key: value for key, value in result.items() if key not in layout_only}


@dataclass(frozen=True)
class _Change:
    request: Request
    options: Mapping[str, Any]
    run: Run
    excluded: Exclusion
    check_mode: bool
    on_busy: str
    leave_pending: bool = False
    remarks: Callable[[Sequence[Gpu]], list[str]] | None = None  # Warnings about the GPUs that it passes over.

    def make(self) -> dict[str, Any]:
        rule = BusyRule.of(self.options, self.run, self.run.holders_before_change("mig"))
        return supervised(partial(self._converge, rule), self.options, self.run, self.check_mode)

    def _converge(self, rule: BusyRule, announce: Callable[[str], None]) -> dict[str, Any]:
        with session() as nvml:
            driver = Driver(nvml)
            watch = Watch(driver, rule, self._snapshot(driver))
            host = HostPlan(watch.first, self.request)
            # A roll-out goes back by this, and must not touch the other GPUs.
            previous = describe_layout(differing(host) if self.run.is_rollout and differing(host) else host.gpus)
            plans = self._unblocked_plans(host)
            refuse_mistyped_protection(rule, host, [*plans, *host.renamings])
            warnings: list[str] = []
            stuck: dict[int, GpuError] = {}
            if self.check_mode or not (plans or host.renamings):
                result = self._prediction(host, [*plans, *host.renamings])
                if not self.check_mode:
                    store_names(host.gpus)
                    drop_converged(self.run, host, host.busy)
            else:
                self.run.note_holders("mig", rule.known)
                changing = [gpu for gpu in differing(host) if gpu.index not in host.busy]
                persists = bool(self.options.get("persist"))
                try:
                    with writing(
                        nvml, changing, [*plans, *host.renamings], announce, self.run, self.excluded, persists
                    ) as warnings:
                        store_names(host.gpus)  # A name whose slice is gone must not fall to a new one in its place.
                        result = self._execute(driver, watch, host, rule, announce, stuck)
                        if host.busy and self.on_busy != "skip":
                            kept = {key: result[key] for key in ("changed", "actions", "diff")}
                            # Only destroying slices again would tell whether an unlisted client has gone.
                            is_seen = not any(error.details.get("is_unseen") for error in host.busy.values())
                            raise host.busy_error(
                                waitable=self.on_busy == "wait" and is_seen, previous_layout=previous, **kept
                            )
                except GpuError as error:
                    if error.details.get("left") or (stuck and error.details.get("changed")):
                        error.details["previous_layout"] = previous
                    raise
        skipped = {**(host.busy if self.on_busy == "skip" else {}), **stuck}
        warnings += [f"Skipped: {error}" for error in skipped.values()]
        warnings += self.remarks(host.gpus) if self.remarks else []
        if not host.goals:
            warnings.append("The request matches no GPU on this host that it could apply to, so it changes nothing.")
        if stuck:
            result["msg"] = " ".join(map(str, skipped.values()))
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
        self,
        driver: Driver,
        watch: Watch,
        host: HostPlan,
        rule: BusyRule,
        announce: Callable[[str], None],
        stuck: dict[int, GpuError],
    ) -> dict[str, Any]:
        """Carry the host's plans out. GPUs that become busy join its busy ones. Others may get `stuck`."""
        found = {gpu.index: gpu for gpu in host.gpus}

        def plan_for(gpu: Gpu) -> Plan:
            # The driver may list its profiles only once the mode is on.
            has_news = gpu.enabled != found[gpu.index].enabled or host.goals[gpu.index].unresolved
            goals = self.request(list({**found, gpu.index: gpu}.values())) if has_news else host.goals
            return plan_gpu(gpu, goals[gpu.index])

        def replan(gpu: Gpu) -> Plan:
            plan = plan_for(gpu)
            if plan.steps:
                original.expect_slices(self.run, found[gpu.index], gpu, plan.after)
            return plan

        steps: list[Step] = []
        pending: dict[int, str] = {}
        for plans in [[plan] for plan in host.plans] if self.run.is_undoing else [host.plans]:
            execution = Execution(driver, watch, replan, self.leave_pending, announce)
            try:
                execution.run(plans, stop_at_busy=self.on_busy != "skip")
            except GpuError as error:
                if not self.run.is_undoing:
                    raise
                stuck[plans[0].before.index] = error
            else:
                steps += execution.done
                pending.update(execution.pending)
                host.busy.update(execution.busy)
        unfinished = {*host.busy, *pending, *stuck}
        try:
            found_now = mark(self._snapshot(driver), rule)
            resolved = [gpu for gpu in found_now if gpu.index in host.goals.keys() - unfinished]
            now = {gpu.index: gpu for gpu in _named(found_now, list(map(plan_for, resolved)))}
            store_names(list(now.values()))
            # A module alone has done its work once the mode is pending. A roll-out goes on through the reboot.
            drop_converged(self.run, host, unfinished if self.run.is_rollout else unfinished - pending.keys())
            for cause in stuck.values():
                if cause.details.get("left") or isinstance(cause, RebootRequired):
                    raise cause
        except (GpuError, OSError) as error:
            fault = host_fault(error)
            fault.details.update({"changed": True, "actions": [step.as_dict() for step in steps]})
            raise fault from None
        idle = {plan.before.index for plan in host.plans if _only_asks_again(plan)}.intersection(pending)
        done = sorted((step for step in steps if step.gpu.index not in idle), key=lambda step: step.gpu.index)
        changed = {step.gpu.index for step in done}.difference(host.busy)
        reached = [*(plan for plan in host.plans if plan.before.index in changed), *host.renamings]
        return {
            "changed": bool(done or host.renamings),
            "actions": [step.as_dict() for step in done],
            "devices": [device for gpu in now.values() for device in devices(gpu)],
            "created": created(done, now),
            "diff": diff([replace(plan, after=now[plan.before.index], provisional=False) for plan in reached]),
            "provisional": False,
            "reboot_required": bool(pending),
            "msg": " ".join(pending.values()),
        }

    def _snapshot(self, driver: Driver) -> list[Gpu]:
        """Read the GPUs. In a revert, one that has died does not hold up the others."""
        return driver.readable() if self.run.is_reverting else driver.snapshot(self.excluded)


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
