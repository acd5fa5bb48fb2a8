"""Which hosts a pass may change. It runs unattended, so whatever else differs from the inventory is left to apply."""

from __future__ import annotations

from typing import Any, Mapping

from ...module_utils._core.run.plans import Plan, Status
from .._rollout.host_plans import HostPlans
from .._rollout.participant import Kind
from .._rollout.registry import BY_NAME, FIRST
from .orders import PASS_MARK, Order

# The words of a plan's `drift` that a pass may put right: our own boot units, copies of shared files and old reasons.
UPKEEP = frozenset({"boot", "copy", "reason"})
_TRACES = frozenset({"services", "interrupted"})


def was_interrupted(found: HostPlans) -> bool:
    """Whether a pass has left the host halfway."""
    first = found.states[FIRST.name]
    return bool(_TRACES.intersection(first.drift)) and (first.stamp or "").startswith(PASS_MARK)


def obstacle(found: HostPlans, mig: Mapping[str, Any], is_unfinished: bool) -> str | None:
    """Why a pass must leave the host alone, by the plans for its inventory. `mig` is that plan's whole result."""
    if found.status in (Status.UNREACHABLE, Status.BROKEN):
        return f"{found.status.value}: {found.summary}"
    if found.status is Status.BUSY:
        return f"it needs apply first: {found.summary}"
    gpus = mig.get("gpus", ())
    fixed = {gpu["index"] for gpu in gpus if gpu["pci_address"] not in mig["on_demand"]}
    is_switching = any(gpu["mig"]["pending"] != gpu["mig"]["enabled"] for gpu in gpus if gpu["index"] not in fixed)
    if (
        fixed.intersection(mig["changing_gpus"])
        or mig["busy_gpus"]
        or is_switching
        or found.states[FIRST.name].changes_mode
    ):
        return f"it needs apply first: {found.states[FIRST.name].summary}"
    for name, plan in found.plans.items():
        if not _is_tolerated(name, plan, is_unfinished):
            return f"it needs apply first: {plan.summary}"
    return None


def late_obstacle(found: HostPlans, order: Order) -> str | None:
    """The same by the roll-out's own plans, which are made a moment after it was read."""
    if found.status is Status.BUSY:
        return f"a job arrived first: {found.summary}"
    if found.status is not Status.DIFFERS:
        return None
    if found.states[FIRST.name].stamp != order["stamp"]:
        return "another run has changed the host since this pass read it"
    disturbs = any(plan.disruptive for name, plan in found.plans.items() if _is_independent(name))
    if disturbs:
        return f"it needs apply first: {found.summary}"
    return None


def _is_independent(name: str) -> bool:
    """Whether new slices are no reason for this participant to disturb anything."""
    return name != FIRST.name and BY_NAME[name].kind is not Kind.SCHEDULER


def _is_tolerated(name: str, plan: Plan, is_unfinished: bool) -> bool:
    if name == FIRST.name:
        return is_unfinished or not _TRACES.intersection(plan.drift)
    if is_unfinished and BY_NAME[name].kind is not Kind.STATE:
        return not (_is_independent(name) and plan.disruptive)
    return UPKEEP.issuperset(plan.drift) and (plan.status is Status.CONVERGED or bool(plan.drift))
