"""What planning found on one host, over all its participants."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from ...module_utils._core.run.plans import Plan, Status
from .participant import Kind
from .registry import BY_NAME, FIRST, PARTICIPANTS


@dataclass(frozen=True)
class Finding:
    plans: Mapping[str, Plan]

    @classmethod
    def read(cls, names: Iterable[str], host: Mapping[str, Any]) -> Finding:
        return cls({name: Plan.read(host.get(BY_NAME[name].plan_variable), name) for name in names})

    @property
    def status(self) -> Status:
        return min((plan.status for plan in self.plans.values()), key=list(Status).index)

    @property
    def summary(self) -> str:
        return self.summary_of(self.status)

    def summary_of(self, status: Status) -> str:
        return "; ".join(dict.fromkeys(plan.summary for plan in self.plans.values() if plan.status is status))

    def of_kind(self, kind: Kind) -> list[Plan]:
        return [plan for name, plan in self.plans.items() if BY_NAME[name].kind is kind]

    @property
    def notes(self) -> list[str]:
        plans = self.plans.values()
        stale = (note for plan in plans for name, note in plan.outdates.items() if name not in self.plans)
        return [*(note for plan in plans for note in plan.notes), *stale]

    @property
    def refusal(self) -> str | None:
        return next((plan.refusal for plan in self.plans.values() if plan.refusal), None)

    @property
    def forgotten(self) -> list[str]:
        """The variables of the states that the host has a boot record of, and that the inventory leaves out."""
        states = (one for one in PARTICIPANTS if one.kind is Kind.STATE and one.name in self.plans[FIRST.name].records)
        return [one.variable or "mig_layout" for one in states if not self._is_wanted(one.name)]

    def _is_wanted(self, state: str) -> bool:
        plan = self.plans.get(state)
        return plan is not None and not plan.matches_nothing and (state != FIRST.name or bool(plan.entries))

    @property
    def was_managed(self) -> bool:
        return bool(self.forgotten) or "history" in self.plans[FIRST.name].records

    @property
    def is_unmanaged(self) -> bool:
        """Whether the inventory wants nothing of the GPUs. A follower or a scheduler counts if it is all there is."""
        has_wishes = any(self._is_wanted(one.name) for one in PARTICIPANTS if one.kind is Kind.STATE)
        has_consumers = bool(self.of_kind(Kind.FOLLOWER) or self.of_kind(Kind.SCHEDULER))
        return self.status is Status.CONVERGED and not has_wishes and (not has_consumers or self.was_managed)

    @property
    def changes_devices(self) -> bool:
        return any(plan.disruptive for plan in self.of_kind(Kind.STATE))

    @property
    def outdates_followers(self) -> bool:
        return any(plan.disruptive or plan.renames for plan in self.of_kind(Kind.STATE))

    def writes(self, name: str) -> bool:
        """Whether this is a state with something to take back after its change. Its boot unit does not count."""
        if name not in self.plans or BY_NAME[name].kind is not Kind.STATE:
            return False
        plan = self.plans[name]
        may_reset = self.changes_devices or any(one.restores for one in self.plans.values())
        is_at_stake = "settings" in plan.drift or (may_reset and bool(plan.entries))
        return plan.disruptive or plan.renames or plan.restores or (BY_NAME[name].is_volatile and is_at_stake)

    @property
    def needs_turn(self) -> bool:
        """A busy host gets one only if something will wait for its jobs or end them, or has to be released."""
        if self.refusal:
            return False
        if self.status is not Status.BUSY:
            return self.status is Status.DIFFERS
        plans, schedulers = self.plans.values(), self.of_kind(Kind.SCHEDULER)
        if any(plan.spares_jobs and (plan.held or (plan.evicts and self.in_the_way)) for plan in schedulers):
            return True
        will_wait = any(plan.waits for plan in plans) or not all(plan.spares_jobs for plan in schedulers)
        return will_wait and all(plan.waitable for plan in plans if plan.status is Status.BUSY)

    @property
    def in_the_way(self) -> list[Mapping[str, Any]]:
        """The holders whose end would free every state. No job is evicted for a change that stays impossible."""
        stopped = [plan for plan in self.of_kind(Kind.STATE) if plan.status not in (Status.CONVERGED, Status.DIFFERS)]
        can_be_freed = all(plan.in_the_way for plan in stopped)
        return [holder for plan in stopped for holder in plan.in_the_way] if can_be_freed else []

    @property
    def blocked(self) -> Finding:
        """The states that are busy, and will not wait for their jobs themselves."""
        busy = {name: plan for name, plan in self.plans.items() if plan.status is Status.BUSY and not plan.waits}
        return Finding({name: plan for name, plan in busy.items() if BY_NAME[name].kind is Kind.STATE})

    @property
    def owes_services(self) -> bool:
        return any("services" in plan.drift for plan in self.plans.values())

    @property
    def way_back(self) -> dict[str, Any]:
        """The variables that undo the planned change, for when the host cannot say what it has changed."""
        layouts = {
            BY_NAME[name].way_back: plan.interrupted_layout or (self.writes(name) and plan.previous_layout)
            for name, plan in self.plans.items()
        }
        return {variable: layout for variable, layout in layouts.items() if variable and layout}


def unmatched(findings: Iterable[Finding]) -> list[str]:
    """Name the site's selectors that match nothing on any host. One host alone cannot tell, as groups share them."""
    matched: dict[str, bool] = {}
    for plan in (plan for found in findings for plan in found.plans.values()):
        matched.update({text: is_here or matched.get(text, False) for text, is_here in plan.selectors.items()})
    return [f"{text} matches nothing on any host that was read" for text, is_met in matched.items() if not is_met]
