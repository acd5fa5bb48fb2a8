"""What became of every host of a playbook."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ...module_utils._core.base.values import switch
from ...module_utils._core.run.plans import Status
from .._variables import Variables
from .approval import plan_digests
from .batches import HostResult, progress_in, stored_decision
from .host_plans import HostPlans
from .origin import run_id, undo_line
from .policy import Layouts, Policy
from .progress import Outcome, first_plans

_OF_CHANGE = (Outcome.CHANGED, Outcome.UNCHANGED, Outcome.DEFERRED, Outcome.FAILED, Outcome.NOT_REACHED)
_OF_PLAN = (Outcome.DIFFERS, Outcome.UNCHANGED, Outcome.DEFERRED, Outcome.FAILED)


class Summary:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._hostvars = variables.as_given["hostvars"]
        self.decision = stored_decision(variables)
        self._policy = Policy.of(variables)
        self._plan_only = not self._policy.may_change
        self.is_rehearsal = self._plan_only or bool(variables["ansible_check_mode"])
        self.unchecked = set(self.decision["unchecked"])

    def result(self, name: str) -> HostResult:
        progress = progress_in(self.decision, self._hostvars[name]) if name in self.decision["queue"] else None
        result = (
            HostResult(outcome=progress.outcome, reason=progress.summary)
            if progress
            else self.decision["results"][name]
        )
        refusal = self._hostvars[name].get("_gpu_rollback_refusal") if self._policy.layouts is Layouts.HISTORY else None
        if not refusal:
            return result
        rest = (
            f" The rest is {words(result['outcome'])}: {result['reason']}"
            if result["outcome"] != Outcome.UNCHANGED
            else ""
        )
        return HostResult(outcome=Outcome.FAILED.value, reason=f"refused: {refusal}{rest}")

    def is_short(self, name: str) -> bool:
        """Whether the run must fail this host."""
        outcome = Outcome(self.result(name)["outcome"])
        if outcome in (Outcome.CHANGED, Outcome.UNCHANGED, Outcome.UNMANAGED):
            return self._plan_only and name in self.unchecked and switch(self._variables, "gpu_fail_on_drift")
        if self._policy.unattended:
            return outcome is Outcome.FAILED  # The next pass plans afresh.
        return outcome is Outcome.FAILED or not self._plan_only or switch(self._variables, "gpu_fail_on_drift")

    def setback(self, name: str) -> str | None:
        """Why a pass could not plan its change of the host. Unless the host remembers that, each pass chooses it."""
        if not self._policy.unattended or name in self.decision["queue"]:
            return None
        found = first_plans(self._hostvars[name])
        return self.result(name)["reason"] if found.refusal or found.status in (Status.INVALID, Status.BROKEN) else None

    def closing_hosts(self) -> list[str]:
        """The hosts with something left to do, and one more, since Ansible may have dropped all of those."""
        everyone, sharing = list(self.decision["results"]), set(self.decision["sharing"])
        unfinished = {name for name in everyone if name in sharing or self.is_short(name) or self.setback(name)}
        spare = next((name for name in everyone if name not in unfinished), None)
        return [name for name in everyone if name in unfinished or name == spare]

    def previous_layouts(self) -> dict[str, dict[str, Any]]:
        records = {name: progress_in(self.decision, self._hostvars[name]) for name in self.decision["queue"]}
        ways_back = {
            name: progress.found.previous_layouts if progress.previous_layouts is None else progress.previous_layouts
            for name, progress in records.items()
            if progress
        }
        return {name: way_back for name, way_back in ways_back.items() if way_back}

    @cached_property
    def results(self) -> dict[str, HostResult]:
        return {name: self.result(name) for name in self.decision["results"]}

    @cached_property
    def hosts_by_outcome(self) -> dict[str, list[str]]:
        return {
            outcome.value: [name for name, result in self.results.items() if result["outcome"] == outcome]
            for outcome in (*(_OF_PLAN if self._plan_only else _OF_CHANGE), Outcome.UNMANAGED)
        }

    @cached_property
    def plans(self) -> dict[str, HostPlans]:
        """Every host's, in a run that only plans."""
        return {name: first_plans(self._hostvars[name]) for name in self.results} if self._plan_only else {}

    @property
    def fails_on_drift(self) -> bool:
        others = (name for name, result in self.results.items() if result["outcome"] != Outcome.FAILED)
        return self._plan_only and any(map(self.is_short, others))

    @cached_property
    def undo(self) -> str | None:
        """The line with the command that undoes this run, if it has changed a host."""
        changed = list(self.previous_layouts())
        if self.is_rehearsal or not (changed or self.hosts_by_outcome[Outcome.CHANGED.value]):
            return None
        return undo_line(self._variables, changed)

    def published(self) -> dict[str, Any]:
        reasons = {name: one["reason"] for name, one in self.results.items() if one["outcome"] != Outcome.UNCHANGED}
        return {
            "gpu_summary": {**self.hosts_by_outcome, "reasons": reasons},
            "gpu_previous_layouts": self.previous_layouts(),
            **({"gpu_run": run_id()} if self.undo else {}),
            **({"gpu_notes": self.decision["notes"]} if self.decision["notes"] else {}),
            **(plan_digests(self.plans) if self._plan_only else {}),
        }


def words(outcome: str) -> str:
    return outcome.replace("_", " ")
