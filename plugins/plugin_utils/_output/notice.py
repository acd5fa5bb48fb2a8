"""What an action tells the operator: hosts' outcomes, with lines before and after them."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from ...module_utils._core.base.hostlists import compress, in_order

CALLBACK = "slicewise.gpu.progress"
# The key of a task's result that holds a notice for that callback.
KEY = "gpu_progress"
# The key of a failure that only marks its host, because the summary gives the cause.
IN_SUMMARY = "gpu_cause_in_summary"
FAILED, DEFERRED, CHANGED = "failed", "deferred", "changed"
# Beyond this many reasons for one outcome, hosts are only named. Failures are never cut.
MOST_LISTED = 20
# So many hosts of which the same is said share a line.
MANY = 3

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Line(NamedTuple):
    text: str
    outcome: str | None = None  # It decides the colour.


@dataclass(frozen=True)
class HostOutcome:
    host: str
    outcome: str
    label: str  # The outcome in words.
    reason: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Notice:
    heading: Sequence[str] = ()
    hosts: Sequence[HostOutcome] = ()
    footer: Sequence[str] = ()
    is_summary: bool = False

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Notice:
        return cls(**{**stored, "hosts": [HostOutcome(**host) for host in stored["hosts"]]})

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[Line]:
        by_outcome = groupby(self.hosts, key=lambda host: host.outcome)
        listed = [line for _outcome, hosts in by_outcome for line in _host_lines(hosts)]
        return [*map(Line, self.heading), *listed, *map(Line, self.footer)]


def _host_lines(hosts: Iterable[HostOutcome]) -> Iterator[Line]:
    groups = _alike(hosts)
    outcome, label = groups[0][0].outcome, groups[0][0].label
    most = len(groups) if outcome == FAILED else MOST_LISTED
    for group in groups[:most]:
        yield Line(f"{host_list(one.host for one in group)} {label}: {group[0].reason}", outcome)
        yield from map(Line, group[0].details)
    if rest := [one.host for group in groups[most:] for one in group]:
        yield Line(f"and {len(rest)} more {outcome.replace('_', ' ')}: {host_list(rest)}", outcome)


def _alike(hosts: Iterable[HostOutcome]) -> list[list[HostOutcome]]:
    groups: dict[tuple[str, ...], list[HostOutcome]] = {}
    for host in hosts:
        groups.setdefault((host.label, host.reason, *host.details), []).append(host)
    return [part for group in groups.values() for part in ([group] if len(group) >= MANY else [[one] for one in group])]


def hosts_by_text(pairs: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """Turn pairs of a host and a text into each text with its hosts."""
    found: dict[str, dict[str, None]] = {}
    for host, text in pairs:
        found.setdefault(text, {})[host] = None
    return {text: list(hosts) for text, hosts in found.items()}


def host_list(names: Iterable[str]) -> str:
    """Name hosts as Slurm does: gpu[01-06],head."""
    return compress(in_order(names))


def printable(text: str) -> str:
    """Spell out control characters, with which a job's name could rewrite a terminal or reorder a line."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
