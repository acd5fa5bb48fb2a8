"""A roll-out's results as people read them."""

from __future__ import annotations

from collections import Counter
from itertools import zip_longest
from typing import Iterable, Sequence

from ...module_utils._core.run.plans import StatePlan
from .._output.notice import MOST_LISTED, HostOutcome, Notice
from .._output.plan_file import PlannedHost
from .progress import Outcome
from .summary import Summary, words

_WOULD = {
    Outcome.CHANGED.value: "would change",
    Outcome.DIFFERS.value: "would change",
    Outcome.DEFERRED.value: "would be deferred",
    Outcome.FAILED.value: "would fail",
    Outcome.NOT_REACHED.value: "would not be reached",
}


def host_outcome(name: str, outcome: str, reason: str, is_rehearsal: bool, details: Sequence[str] = ()) -> HostOutcome:
    label = _WOULD.get(outcome, words(outcome)) if is_rehearsal else words(outcome)
    return HostOutcome(name, outcome, label, reason, details)


def summary_notice(summary: Summary) -> Notice:
    hosts = summary.hosts_by_outcome
    counts = (f"{len(names)} {words(key)}" for key, names in hosts.items() if names or key != Outcome.UNMANAGED)
    listed = [
        host_outcome(name, outcome, summary.results[name]["reason"], summary.is_rehearsal, _details(summary, name))
        for outcome, names in hosts.items()
        for name in names
        # A host without GPUs needs no line.
        if outcome != Outcome.UNCHANGED and (outcome != Outcome.UNMANAGED or name in summary.unchecked)
    ]
    notes = summary.decision["notes"]
    footer = notes[:MOST_LISTED] + ([f"and {len(notes) - MOST_LISTED} more notes"] if notes[MOST_LISTED:] else [])
    footer += ["The run fails, since `gpu_fail_on_drift` is set."] if summary.fails_on_drift else []
    heading = ["Nothing was changed. This is what would happen:"] if summary.is_rehearsal and listed else []
    return Notice([*heading, ", ".join(counts)], listed, [*footer, *filter(None, [summary.undo])], is_summary=True)


def planned_hosts(summary: Summary) -> list[PlannedHost]:
    hosts = []
    for name, result in summary.results.items():
        states = list(summary.plans[name].states.values())
        before = _devices(states, "before")
        hosts.append(
            PlannedHost(
                name=name,
                state=result["outcome"],
                reason="" if result["outcome"] == Outcome.UNCHANGED else result["reason"],
                drawing=_drawing(states),
                provisional=any(plan.provisional for plan in states),
                before=before,
                after=_devices(states, "after") if result["outcome"] == Outcome.DIFFERS else before,
            )
        )
    return hosts


def _devices(states: Iterable[StatePlan], side: str) -> dict[str, int] | None:
    counts = [Counter(plan.device_counts[side]) for plan in states if plan.device_counts]
    return dict(sum(counts, Counter())) if counts else None


def _details(summary: Summary, name: str) -> list[str]:
    states = list(summary.plans[name].states.values()) if summary.plans else []
    caveat = ["  (provisional: it can be confirmed only during the change)"]
    return [f"  {line}" for line in _drawing(states) + (caveat if any(plan.provisional for plan in states) else [])]


def _drawing(states: Iterable[StatePlan]) -> list[str]:
    """Each GPU before and after, as the lines of a diff."""
    lines = []
    for plan in states:
        for old, new in zip_longest(*(plan.diff.get(side, "").splitlines() for side in ("before", "after"))):
            marked = [("  ", old)] if old == new else [("- ", old), ("+ ", new)]
            lines += [mark + line for mark, line in marked if line is not None]
    return lines
