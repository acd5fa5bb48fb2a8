"""The controller's part of a selftest: whether a host may be tested, and what its result file holds."""

from __future__ import annotations

from collections import Counter
from typing import Any, Mapping

from ..module_utils._core.base.errors import DriverError, Invalid
from ..module_utils._core.run.plans import Status
from ..module_utils._core.selftest.results import Outcome, shareable
from ._rollout.host_plans import HostPlans


def check_host(found: HostPlans, is_interrupted: bool, check_mode: bool) -> list[str]:
    """Refuse the host, by its plans as they are without a test. Check mode gets the obstacles as warnings."""
    own = found.plans.get("selftest")
    if own is None or own.status not in (Status.DIFFERS, Status.BUSY):
        raise (Invalid if found.status is Status.INVALID else DriverError)(own.summary if own else found.summary)
    # A sync would apply their drift. What a test that was cut short has left is the next one's to clear up.
    accepted = (Status.CONVERGED, Status.DIFFERS) if is_interrupted else (Status.CONVERGED,)
    drift = [
        f"{name}: {plan.summary}"
        for name, plan in found.plans.items()
        if name not in found.states and plan.status not in accepted
    ]
    obstacles = [f"Run `apply` first, or the selftest would change more than its GPU. {'; '.join(drift)}"][: len(drift)]
    obstacles[:0] = filter(None, [found.refusal])
    if not check_mode:
        if obstacles:
            raise Invalid(obstacles[0])
        return []
    return [*obstacles, *([own.summary] if own.status is Status.BUSY else [])]


def result_file(plan: Mapping[str, Any], tried: Mapping[str, Any] | None) -> dict[str, Any]:
    """Without trials it is check mode. Trials that were killed leave only what the plan had observed."""
    if tried is None:
        return {**plan["report"], "outcome": "read_only", "error": None}
    if "report" in tried and not tried.get("failed"):
        outcomes = {finding["name"]: finding["outcome"] for finding in tried["report"]["findings"]}
        has_made_slices = outcomes["profiles"] != Outcome.NOT_TRIED
        return {**tried["report"], "outcome": "passed" if has_made_slices else "incomplete", "error": None}
    error = shareable(str(tried.get("msg")), tried.get("reason"))
    return {**tried.get("report", plan["report"]), "outcome": "failed", "error": error}


def in_lines(content: Mapping[str, Any]) -> list[str]:
    counts = Counter(finding["outcome"] for finding in content["findings"])
    totals = ", ".join(f"{counts[outcome.value]} {_words(outcome.value)}" for outcome in Outcome)
    return [
        f"Selftest {_words(content['outcome'])} on {content['model']}, driver {content['driver']}: {totals}",
        *(f"  {one['name']}, {_words(one['outcome'])}: {one['observed']}" for one in content["findings"]),
    ]


def _words(name: str) -> str:
    return name.replace("_", " ")
