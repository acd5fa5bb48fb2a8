"""The plans of all participants of one host."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Iterable, Mapping

from ...module_utils._core.run.plans import FollowerPlan, Plan, SchedulerPlan, StatePlan, Status
from .policy import Policy
from .registry import BY_NAME, FIRST, STATES


@dataclass(frozen=True)
class HostPlans:
    plans: Mapping[str, Plan]

    @classmethod
    def of(cls, results: Mapping[str, Any]) -> HostPlans:
        """Take what each participant's `plan` step has registered, by its name."""
        return cls({name: BY_NAME[name].kind.value.read(result, name) for name, result in results.items()})

    @classmethod
    def read(cls, names: Iterable[str], host: Mapping[str, Any]) -> HostPlans:
        return cls.of({name: host.get(BY_NAME[name].plan_variable) for name in names})

    def only(self, names: Iterable[str]) -> HostPlans:
        kept = set(names)
        return HostPlans({name: plan for name, plan in self.plans.items() if name in kept})

    @cached_property
    def states(self) -> dict[str, StatePlan]:
        return {name: plan for name, plan in self.plans.items() if isinstance(plan, StatePlan)}

    @cached_property
    def followers(self) -> dict[str, FollowerPlan]:
        return {name: plan for name, plan in self.plans.items() if isinstance(plan, FollowerPlan)}

    @cached_property
    def schedulers(self) -> dict[str, SchedulerPlan]:
        return {name: plan for name, plan in self.plans.items() if isinstance(plan, SchedulerPlan)}

    @property
    def status(self) -> Status:
        return min((plan.status for plan in self.plans.values()), key=list(Status).index, default=Status.CONVERGED)

    @property
    def summary(self) -> str:
        return self.summary_of(self.status)

    def summary_of(self, status: Status, is_done: bool = False) -> str:
        done = {name: plan.once_done for name, plan in self.states.items() if is_done}
        texts = (done.get(name) or plan.summary for name, plan in self.plans.items() if plan.status is status)
        return "; ".join(dict.fromkeys(texts))

    @property
    def notes(self) -> list[str]:
        stale = (note for one in self.states.values() for name, note in one.outdates.items() if name not in self.plans)
        return [*(note for plan in self.plans.values() for note in plan.notes), *stale]

    @property
    def refusal(self) -> str | None:
        return next((plan.refusal for plan in self.states.values() if plan.refusal), None)

    @property
    def is_begun(self) -> bool:
        return any(plan.is_begun for plan in self.states.values())

    @property
    def forgotten(self) -> list[str]:
        """The variables of the states that the host has a boot record of, and that the inventory leaves out."""
        records = self.states[FIRST.name].records
        return [str(one.variable) for one in STATES if one.name in records and not self._is_wanted(one.name)]

    def _is_wanted(self, state: str) -> bool:
        plan = self.states.get(state)
        return plan is not None and not plan.matches_nothing and (state != FIRST.name or bool(plan.entries))

    @property
    def was_managed(self) -> bool:
        return bool(self.forgotten) or "history" in self.states[FIRST.name].records

    @property
    def is_unmanaged(self) -> bool:
        """Whether the inventory wants nothing of the GPUs. A follower or a scheduler counts if it is all there is."""
        has_wishes, has_consumers = any(map(self._is_wanted, self.states)), bool(self.followers or self.schedulers)
        return self.status is Status.CONVERGED and not has_wishes and (not has_consumers or self.was_managed)

    @property
    def outdates_followers(self) -> bool:
        return any(plan.disruptive or plan.renames for plan in self.states.values())

    @property
    def unplanned_followers(self) -> list[str]:
        """The followers that the host has and that are not switched on. They hear of new devices all the same."""
        names = {name for plan in self.states.values() for name in plan.followers} - set(self.plans)
        return sorted(names) if self.outdates_followers else []

    def needs_steps(self, policy: Policy) -> bool:
        """A busy host goes on only if something will wait for its jobs or end them, or has to be released."""
        if self.refusal or self.status is not Status.BUSY:
            return not self.refusal and self.status is Status.DIFFERS
        evicts = policy.may_evict and bool(self.in_the_way)
        if any((plan.held and not plan.waits) or (plan.evicts and evicts) for plan in self.schedulers.values()):
            return True
        will_wait = policy.may_wait and any(plan.waits for plan in self.plans.values())
        return will_wait and all(plan.waitable for plan in self.plans.values() if plan.status is Status.BUSY)

    @property
    def stopped(self) -> HostPlans:
        """The states that cannot change as things stand."""
        able = (Status.CONVERGED, Status.DIFFERS)
        return self.only(name for name, plan in self.states.items() if plan.status not in able)

    @property
    def in_the_way(self) -> list[Mapping[str, Any]]:
        """The holders whose end would free every state. No job is evicted for a change that stays impossible."""
        stopped = self.stopped.states.values()
        can_be_freed = all(plan.in_the_way for plan in stopped)
        return [holder for plan in stopped for holder in plan.in_the_way] if can_be_freed else []

    @property
    def previous_layouts(self) -> dict[str, Any]:
        """The variables that undo the planned change, for when the host cannot say what it has changed."""
        layouts = {
            BY_NAME[name].override: plan.interrupted_layout or (plan.writes and plan.previous_layout)
            for name, plan in self.states.items()
        }
        return {variable: layout for variable, layout in layouts.items() if variable and layout}


def unmatched(hosts: Iterable[HostPlans]) -> list[str]:
    """Name the site's selectors that match nothing on any host. One host alone cannot tell, as groups share them."""
    matched: dict[str, bool] = {}
    for plan in (plan for found in hosts for plan in found.plans.values()):
        matched.update({text: is_here or matched.get(text, False) for text, is_here in plan.selectors.items()})
    return [f"{text} matches nothing on any host that was read" for text, is_met in matched.items() if not is_met]
