"""What the progress callback says of a run's events, so that each failure is said once and none is lost."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Container, Iterable, Mapping, Sequence

from .notice import CHANGED, DEFERRED, FAILED, HostOutcome, Line, Notice, host_list

UNREACHABLE = "unreachable"
_SAID = "see above"


@dataclass(frozen=True)
class Failure:
    host: str
    task: str
    message: str
    output: Sequence[str] = ()  # What its program wrote.
    label: str = FAILED
    is_in_summary: bool = False  # It only marks the host as failed, and the summary has the cause.

    @property
    def details(self) -> list[str]:
        return [f'    in the task "{self.task}"', *(f"    {line}" for line in self.output)]


class Transcript:
    """Each method takes an event, and returns the lines to print for it."""

    def __init__(self) -> None:
        self._held: list[Failure] = []
        self._said: dict[str, list[str]] = defaultdict(list)  # The messages of each host's failures.
        self._outcomes: dict[str, HostOutcome] = {}
        self._unreachable: dict[str, str] = {}  # With the reason.
        self._delegating: set[str] = set()  # Ansible counts them as unreachable when their delegate is.
        self._has_summary = False
        self._has_other_work = False

    def hold(self, failure: Failure) -> None:
        """Keep a failure that a role of the collection handles, since the host's outcome may give it in context."""
        if not self._repeats_outcome(failure):
            self._held.append(failure)

    def fail(self, failure: Failure) -> list[Line]:
        return [] if self._repeats_outcome(failure) else self._say([self._with_cause(failure)])

    def _take(self, host: str, text: str) -> list[Failure]:
        """Stop holding the host's failures that a text gives."""
        given = [one for one in self._held if one.host == host and _quoted(one.message).search(text)]
        self._held = [one for one in self._held if one not in given]
        return given

    def _with_cause(self, failure: Failure) -> Failure:
        """A role may rescue a failure, and later fail its host with the same message."""
        causes = self._take(failure.host, failure.message)
        return replace(failure, task=causes[0].task, output=causes[0].output) if causes else failure

    def _repeats_outcome(self, failure: Failure) -> bool:
        """A role fails its host at the end, with the reason of its outcome or with why it was unreachable."""
        outcome = self._outcomes.get(failure.host)
        return failure.message in (outcome and outcome.reason, self._unreachable.get(failure.host))

    def lose(self, host: str, message: str, on_behalf_of: str | None = None) -> list[Line]:
        """A play that ignores unreachable hosts finds one again at each task."""
        if on_behalf_of and on_behalf_of != host:
            self._delegating.add(on_behalf_of)
        if self._unreachable.get(host) == message:
            return []
        self._unreachable[host] = message
        self._said[host].append(message)
        return [Line(f"{host} {UNREACHABLE}: {message}", FAILED)]

    def note_other_work(self) -> None:
        """A task of the site's has changed a host or failed, of which the collection's summary knows nothing."""
        self._has_other_work = True

    def tell(self, notice: Notice) -> list[Line]:
        hosts = [self._with_failures(host, notice) for host in notice.hosts if self._is_news(host, notice)]
        names = {host.host for host in notice.hosts}
        text = "\n".join([*notice.heading, *notice.footer])
        self._held = [
            one
            for one in self._held
            if not (one.is_in_summary and one.host in names) and (one.output or f": {one.message}" not in text)
        ]
        earlier = self.release(None if notice.is_summary else names)
        self._outcomes.update({host.host: host for host in notice.hosts})
        self._has_summary |= notice.is_summary
        messages = {message for said in self._said.values() for message in said if message in text}
        heading, footer = ([_shortened(line, messages) for line in part] for part in (notice.heading, notice.footer))
        return [*earlier, *Notice(heading, hosts, footer).lines()]

    def _is_news(self, host: HostOutcome, notice: Notice) -> bool:
        """A summary names again the hosts that need attention, and no others."""
        return not (notice.is_summary and self._was_told(host)) or host.outcome in (FAILED, DEFERRED)

    def _was_told(self, host: HostOutcome) -> bool:
        told = self._outcomes.get(host.host)
        return told is not None and (told.outcome, told.reason) == (host.outcome, host.reason)

    def _with_failures(self, host: HostOutcome, notice: Notice) -> HostOutcome:
        """Add where the failures in its reason happened, and leave out those that were said."""
        own = self._take(host.host, host.reason)
        if notice.is_summary and self._was_told(host) and not own:
            return replace(host, reason=_SAID, details=())
        details = [*host.details, *(line for failure in own for line in failure.details)]
        return replace(host, reason=_shortened(host.reason, self._said[host.host]), details=details)

    def release(self, hosts: Container[str] | None = None) -> list[Line]:
        """Say the failures that no outcome has given."""
        due = [one for one in self._held if hosts is None or one.host in hosts]
        self._held = [one for one in self._held if hosts is not None and one.host not in hosts]
        return self._say(due)

    def _say(self, failures: Sequence[Failure]) -> list[Line]:
        for failure in failures:
            self._said[failure.host].append(failure.message)
            self._unreachable.pop(failure.host, None)
        hosts = [HostOutcome(one.host, FAILED, one.label, one.message, one.details) for one in failures]
        return Notice(hosts=hosts).lines()

    def close(self, counts: Mapping[str, Mapping[str, int]], is_check: bool) -> list[Line]:
        """End a playbook. `counts` are Ansible's own, by host. They sum up a run that has no summary of its own."""
        lines = self.release()
        if self._has_summary and not self._has_other_work:
            return lines
        if not counts:
            return [*lines, Line("No host matched.", DEFERRED)]
        hosts: dict[str, list[str]] = {CHANGED: [], "unchanged": [], FAILED: [], UNREACHABLE: []}
        for host, count in counts.items():
            hosts[self._outcome_of(host, count)].append(host)
        for outcome, names in hosts.items():
            label = "would change" if is_check and outcome == CHANGED else outcome
            if names:
                lines.append(Line(f"{len(names)} {label}: {host_list(names)}", outcome))
        return lines

    def _outcome_of(self, host: str, count: Mapping[str, int]) -> str:
        if host in self._unreachable or (count["unreachable"] and host not in self._delegating):
            return UNREACHABLE
        if count["failures"] or count["unreachable"]:
            return FAILED
        return CHANGED if count["changed"] else "unchanged"


def _shortened(text: str, messages: Iterable[str]) -> str:
    for message in sorted(messages, key=len, reverse=True):
        text = _quoted(message).sub(_SAID if text.endswith(message) else f"{_SAID}.", text)
    return text


def _quoted(message: str) -> re.Pattern[str]:
    """The message as a clause of its own. A short one may also be a part of another sentence."""
    return re.compile(rf"(?:^|(?<=[:.;] )){re.escape(message)}(?!\w)")
