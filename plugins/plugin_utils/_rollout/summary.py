"""What became of every host of apply, plan or teardown."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.base.values import switch
from ...module_utils._core.run.plans import Plan, Status
from .._variables import Variables
from .approval import plan_digests
from .origin import RUN, undo_line
from .participant import PLAN_ONLY, REBALANCE, ROLLBACK, Kind
from .triage import Verdict, stored_triage, turn_in
from .turn import Outcome, surveyed

# Beyond this many hosts in one state, the lines only count them; the published data has them all.
MOST_LISTED = 20

_OF_CHANGE = (Outcome.CHANGED, Outcome.UNCHANGED, Outcome.DEFERRED, Outcome.FAILED, Outcome.NOT_REACHED)
_OF_PLAN = (Outcome.DIFFERS, Outcome.UNCHANGED, Outcome.DEFERRED, Outcome.FAILED)


class Summary:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._hostvars = variables.as_given["hostvars"]
        self.triage = stored_triage(variables)
        self._plan_only = bool(variables.get(PLAN_ONLY))
        self._unchecked = set(self.triage["unchecked"])

    def verdict(self, name: str) -> Verdict:
        turn = turn_in(self.triage, self._hostvars[name]) if name in self.triage["queue"] else None
        verdict = Verdict(outcome=turn.outcome, reason=turn.summary) if turn else self.triage["verdicts"][name]
        refusal = self._hostvars[name].get("_gpu_rollback_refusal") if ROLLBACK in self._variables else None
        if not refusal:
            return verdict
        rest = (
            f" The rest is {words(verdict['outcome'])}: {verdict['reason']}"
            if verdict["outcome"] != Outcome.UNCHANGED
            else ""
        )
        return Verdict(outcome=Outcome.FAILED.value, reason=f"refused: {refusal}{rest}")

    def is_short(self, name: str) -> bool:
        """Whether the run must fail this host."""
        outcome = Outcome(self.verdict(name)["outcome"])
        if outcome in (Outcome.CHANGED, Outcome.UNCHANGED, Outcome.UNMANAGED):
            return self._plan_only and name in self._unchecked and switch(self._variables, "gpu_fail_on_drift")
        if self._variables.get(REBALANCE):
            return outcome is Outcome.FAILED  # The next pass plans afresh.
        return outcome is Outcome.FAILED or not self._plan_only or switch(self._variables, "gpu_fail_on_drift")

    def setback(self, name: str) -> str | None:
        """Why a pass could not plan its change of the host. Unless the host remembers that, each pass chooses it."""
        if not self._variables.get(REBALANCE) or name in self.triage["queue"]:
            return None
        found = surveyed(self._hostvars[name])
        return (
            self.verdict(name)["reason"] if found.refusal or found.status in (Status.INVALID, Status.BROKEN) else None
        )

    def closing_hosts(self) -> list[str]:
        """The hosts with something left to do, and one more, since Ansible may have dropped all of those."""
        everyone, sharing = list(self.triage["verdicts"]), set(self.triage["sharing"])
        unsettled = {name for name in everyone if name in sharing or self.is_short(name) or self.setback(name)}
        spare = next((name for name in everyone if name not in unsettled), None)
        return [name for name in everyone if name in unsettled or name == spare]

    def previous_layouts(self) -> dict[str, dict[str, Any]]:
        turns = {name: turn_in(self.triage, self._hostvars[name]) for name in self.triage["queue"]}
        ways_back = {
            name: turn.found.way_back if turn.way_back is None else turn.way_back
            for name, turn in turns.items()
            if turn
        }
        return {name: way_back for name, way_back in ways_back.items() if way_back}

    def report(self) -> tuple[list[str], dict[str, Any]]:
        """Return the lines to print and the data to publish."""
        verdicts = {name: self.verdict(name) for name in self.triage["verdicts"]}
        hosts = {
            outcome.value: [name for name, verdict in verdicts.items() if verdict["outcome"] == outcome]
            for outcome in (*(_OF_PLAN if self._plan_only else _OF_CHANGE), Outcome.UNMANAGED)
        }
        reasons = {name: found["reason"] for name, found in verdicts.items() if found["outcome"] != Outcome.UNCHANGED}
        findings = {name: surveyed(self._hostvars[name]) for name in verdicts} if self._plan_only else {}

        counted = {outcome: names for outcome, names in hosts.items() if names or outcome != Outcome.UNMANAGED}
        lines = [", ".join(f"{len(names)} {words(outcome)}" for outcome, names in counted.items())]
        # A host without GPUs needs no line.
        suspect = [name for name in hosts[Outcome.UNMANAGED.value] if name in self._unchecked]
        for outcome, names in {**hosts, Outcome.UNMANAGED.value: suspect}.items():
            if outcome == Outcome.UNCHANGED:
                continue
            for name in names[:MOST_LISTED]:
                lines.append(f"{name} {words(outcome)}: {reasons[name]}")
                for plan in findings[name].of_kind(Kind.STATE) if findings else ():
                    lines += _drawing(plan)
            if len(names) > MOST_LISTED:
                lines.append(f"and {len(names) - MOST_LISTED} more {words(outcome)}")
        notes = self.triage["notes"]
        lines += notes[:MOST_LISTED] + ([f"and {len(notes) - MOST_LISTED} more notes"] if notes[MOST_LISTED:] else [])
        ways_back = self.previous_layouts()
        has_changed = bool(ways_back or hosts.get(Outcome.CHANGED.value)) and not self._variables["ansible_check_mode"]
        lines += [undo_line(self._variables, list(ways_back))] if has_changed else []
        published = {
            "gpu_summary": {**hosts, "reasons": reasons},
            "gpu_previous_layouts": ways_back,
            **({"gpu_run": RUN} if has_changed else {}),
            **({"gpu_notes": notes} if notes else {}),
        }
        return lines, {**published, **(plan_digests(findings) if self._plan_only else {})}


def words(outcome: str) -> str:
    return outcome.replace("_", " ")


def _drawing(plan: Plan) -> list[str]:
    pairs = zip(plan.diff.get("before", "").splitlines(), plan.diff.get("after", "").splitlines())
    lines = [line for old, new in pairs for line in ([f"    {old}"] if old == new else [f"  - {old}", f"  + {new}"])]
    return [*lines, "    (provisional: it can be confirmed only during the change)"] if plan.provisional else lines
