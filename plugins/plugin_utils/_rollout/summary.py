"""What became of every host of a playbook."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.base.values import switch
from ...module_utils._core.run.plans import StatePlan, Status
from .._variables import Variables
from .approval import plan_digests
from .batches import HostResult, progress_in, stored_decision
from .origin import run_id, undo_line
from .policy import Layouts, Policy
from .progress import Outcome, first_plans

# Beyond this many hosts in one state, the lines only count them; the published data has them all.
MOST_LISTED = 20

_OF_CHANGE = (Outcome.CHANGED, Outcome.UNCHANGED, Outcome.DEFERRED, Outcome.FAILED, Outcome.NOT_REACHED)
_OF_PLAN = (Outcome.DIFFERS, Outcome.UNCHANGED, Outcome.DEFERRED, Outcome.FAILED)


class Summary:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._hostvars = variables.as_given["hostvars"]
        self.decision = stored_decision(variables)
        self._policy = Policy.of(variables)
        self._plan_only = not self._policy.may_change
        self._unchecked = set(self.decision["unchecked"])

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
            return self._plan_only and name in self._unchecked and switch(self._variables, "gpu_fail_on_drift")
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

    def report(self) -> tuple[list[str], dict[str, Any]]:
        """Return the lines to print and the data to publish."""
        results = {name: self.result(name) for name in self.decision["results"]}
        hosts = {
            outcome.value: [name for name, result in results.items() if result["outcome"] == outcome]
            for outcome in (*(_OF_PLAN if self._plan_only else _OF_CHANGE), Outcome.UNMANAGED)
        }
        reasons = {name: found["reason"] for name, found in results.items() if found["outcome"] != Outcome.UNCHANGED}
        plans = {name: first_plans(self._hostvars[name]) for name in results} if self._plan_only else {}

        counted = {outcome: names for outcome, names in hosts.items() if names or outcome != Outcome.UNMANAGED}
        lines = [", ".join(f"{len(names)} {words(outcome)}" for outcome, names in counted.items())]
        # A host without GPUs needs no line.
        suspect = [name for name in hosts[Outcome.UNMANAGED.value] if name in self._unchecked]
        for outcome, names in {**hosts, Outcome.UNMANAGED.value: suspect}.items():
            if outcome == Outcome.UNCHANGED:
                continue
            for name in names[:MOST_LISTED]:
                lines.append(f"{name} {words(outcome)}: {reasons[name]}")
                for plan in plans[name].states.values() if plans else ():
                    lines += _drawing(plan)
            if len(names) > MOST_LISTED:
                lines.append(f"and {len(names) - MOST_LISTED} more {words(outcome)}")
        notes = self.decision["notes"]
        lines += notes[:MOST_LISTED] + ([f"and {len(notes) - MOST_LISTED} more notes"] if notes[MOST_LISTED:] else [])
        ways_back = self.previous_layouts()
        has_changed = bool(ways_back or hosts.get(Outcome.CHANGED.value)) and not self._variables["ansible_check_mode"]
        lines += [undo_line(self._variables, list(ways_back))] if has_changed else []
        published = {
            "gpu_summary": {**hosts, "reasons": reasons},
            "gpu_previous_layouts": ways_back,
            **({"gpu_run": run_id()} if has_changed else {}),
            **({"gpu_notes": notes} if notes else {}),
        }
        return lines, {**published, **(plan_digests(plans) if self._plan_only else {})}


def words(outcome: str) -> str:
    return outcome.replace("_", " ")


def _drawing(plan: StatePlan) -> list[str]:
    pairs = zip(plan.diff.get("before", "").splitlines(), plan.diff.get("after", "").splitlines())
    lines = [line for old, new in pairs for line in ([f"    {old}"] if old == new else [f"  - {old}", f"  + {new}"])]
    return [*lines, "    (provisional: it can be confirmed only during the change)"] if plan.provisional else lines
