"""The lines that advise prints, and advice.json."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .evidence import Evidence
from .usage import Hours
from .wording import counted, day

VERSION = 1


def summary_lines(evidence: Evidence, answer: Sequence[str]) -> list[str]:
    total, idle = evidence.usage.total, evidence.usage.idle
    lines = list(answer) or [f"Leave the fleet as it is: there is no history{' of jobs' * bool(total.given)} to go by."]
    if evidence.history and evidence.has_jobs:
        history = evidence.history
        period = f"from {day(history.start)} to {day(history.end)}"
        lines.append(f"{history.source} has {counted(len(history.jobs), 'job')} {period}.")
    if total.given:
        lines.append(_hours(total))
    if idle:
        number = counted(sum(one.count for one in idle), "device")
        lines.append(f"{number} stayed idle, the first since {day(idle[0].since)}{' or before' * idle[0].at_least}.")
    return lines


def notes_of(evidence: Evidence) -> list[str]:
    """How the history was read, and what would improve it."""
    history = evidence.history
    reasons = [f"{count:,} that {reason}" for reason, count in history.left_out.items()] if history else []
    left_out = [f"Jobs left out: {', '.join(reasons)}."] if reasons else []
    return [*left_out, *(history.notes if history else ()), *evidence.notes, *evidence.switch_on]


def document(evidence: Evidence, advice: Mapping[str, Any] | None, lines: Sequence[str]) -> dict[str, Any]:
    history, devices = evidence.history, evidence.devices
    jobs = None
    if history and history.jobs:
        period = {"since": history.start, "until": history.end}
        hosts = [host.name for host in evidence.hosts]
        jobs = {
            "source": history.source,
            **period,
            "jobs": len(history.jobs),
            "left_out": history.left_out,
            "hosts": hosts,
        }
    return {
        "version": VERSION,
        "summary": list(lines),
        "notes": notes_of(evidence),
        "history": jobs,
        "prometheus": devices and {"since": devices.since, "until": devices.until, "hosts": sorted(devices.hosts)},
        "usage": evidence.usage.as_data(),
        "advice": advice,
    }


def _hours(total: Hours) -> str:
    given = f"{total.given:,.{0 if total.given >= 10 else 2}f} GPU hours were given."
    if not total.measured:
        return given
    known = "them" if total.measured == total.given else f"the {total.measured / total.given:.0%} with a figure"
    return f"{given} Of {known}, {'at most ' * total.used_is_upper_bound}{total.used / total.measured:.0%} were used."
