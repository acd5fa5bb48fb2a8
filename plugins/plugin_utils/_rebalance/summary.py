"""A pass in words: which jobs each change is for, and which it cannot serve, and why."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Mapping, Sequence

from .._capacity.review import in_words
from .._inventory_file import MOST_NAMES, some
from .planning import PassPlan, Unserved, wants_of
from .scope import Scope
from .supply import Host, Wants
from .waiting import Job, Queue

_MOST_LETTERS = 120


class PassSummary:
    def __init__(self, scope: Scope, hosts: Mapping[str, Host], queue: Queue, plan: PassPlan) -> None:
        jobs, self._notes = queue.jobs, queue.notes
        self._scope, self._hosts, self._plan = scope, hosts, plan
        self._obstacles: dict[Wants, dict[str, str]] = {}
        self._reasons: dict[object, str] = {}
        self._waiting = sum(job.count for job in jobs)
        self._unserved = _by_reason((self._reason(left.job), left) for left in plan.unserved)
        self._not_counted = _by_reason(
            (job.ignored_because, Unserved(job, job.count)) for job in jobs if job.ignored_because
        )

    def published(self) -> dict[str, Any]:
        return {
            "waiting": self._waiting,
            "served": self._plan.served,
            "changes": {
                name: [
                    {"gpu": plan.before.index, "change": in_words(plan), "jobs": _names(jobs)} for plan, jobs in changes
                ]
                for name, changes in self._plan.changes.items()
            },
            "unserved": self._unserved,
            "not_counted": self._not_counted,
            "left_alone": {name: host.obstacle for name, host in self._hosts.items() if host.obstacle},
        }

    def lines(self) -> list[str]:
        data = self.published()
        unserved = sum(left.count_left for left in self._plan.unserved)
        groups = [
            [
                f"{name} GPU {change['gpu']}: {change['change']}. For {some(change['jobs'])}"
                for name, changes in data["changes"].items()
                for change in changes
            ],
            [f"Cannot serve {some(names)}: {reason}" for reason, names in self._unserved.items()],
            [f"Not counting {some(names)}: {reason}" for reason, names in self._not_counted.items()],
            [f"Leaving {name} alone: {reason}" for name, reason in data["left_alone"].items()],
        ]
        lines = [
            f"Waiting jobs: {self._waiting}. Served: {self._plan.served}, not served: {unserved}, "
            f"not counted: {self._waiting - self._plan.served - unserved}. Hosts to reshape: {len(data['changes'])}."
        ]
        for group in groups:
            lines += group[:MOST_NAMES] + ([f"and {len(group) - MOST_NAMES} more"] if group[MOST_NAMES:] else [])
        return [*lines, *self._notes]

    def _reason(self, job: Job) -> str:
        if job.gang and job.gang in self._plan.short_gangs:
            room = self._plan.short_gangs[job.gang]
            return f"the gang {_printable(job.gang.name)} needs {job.gang.least} at once, and there is room for {room}"
        wants = wants_of(job)
        kind = (wants, job.hosts, id(job.barriers) if job.barriers else None, job.nodes, *job.needs.items())
        if kind not in self._reasons:
            if wants not in self._obstacles:
                self._obstacles[wants] = {name: self._why(name, wants) for name in self._candidates(wants)}
            places: dict[str, list[str]] = {}
            for name, why in self._obstacles[wants].items():
                places.setdefault(self._own_obstacle(job, name) or why, []).append(name)
            asked = ", ".join(f"{count} x {_printable(word)}" for word, count in wants)
            asked += f" on each of {job.nodes} nodes" if job.nodes > 1 else ""
            # The hosts where it may run come first.
            ordered = sorted(places.items(), key=lambda place: place[1][0] not in job.hosts)[:MOST_NAMES]
            told = "; ".join(f"on {some(names)}, {why}" for why, names in ordered)
            self._reasons[kind] = f"wants {asked}; {told or 'no host has that in `on_demand`'}"
        return self._reasons[kind]

    def _candidates(self, wants: Wants) -> list[str]:
        scope, words = self._scope, [word for word, _count in wants]
        nodes = ((name, self._hosts[name].node) for name in scope.following)
        return [name for name, node in nodes if scope.makes(name, node, words) and scope.offers(name, node, words)]

    def _own_obstacle(self, job: Job, name: str) -> str | None:
        """What keeps this job from a host, whatever slices the host has."""
        node = self._hosts[name].node
        if node.closed:
            return node.closed
        if name not in job.hosts:
            return job.barriers.get(name) or "it may not run there"
        lacking = [resource for resource, amount in job.needs.items() if node.room.get(resource, amount) < amount]
        return f"too little is left of {', '.join(map(_printable, lacking))}" if lacking and not node.frozen else None

    def _why(self, name: str, wants: Wants) -> str:
        """What keeps a host from making these slices."""
        host = self._hosts[name]
        if told := host.node.closed or host.node.frozen or (host.obstacle and "the host is left alone"):
            return told
        supply = self._plan.supplies[name]
        if refusal := supply.refusal(wants):
            return refusal
        if unoffered := supply.unoffered(wants):
            return f"the scheduler does not give out all of its idle {unoffered[0]} slices"
        if not supply.could_hold(wants):
            if any(address in host.on_demand for address in host.withheld):
                return "the scheduler gives out no device of a GPU that follows demand"
            return "no mix of the `on_demand` profiles gives that"
        return "busy slices or older jobs leave no room"


def _by_reason(items: Iterable[tuple[str, Unserved]]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for reason, (job, count) in items:
        names.setdefault(reason, []).append(_named(job.name, count))
    return names


def _names(jobs: Sequence[Job]) -> list[str]:
    return [_named(name, count) for name, count in Counter(job.name for job in jobs).items()]


def _named(name: str, count: int) -> str:
    return _printable(name) + (f" ({count} times)" if count > 1 else "")


def _printable(text: str) -> str:
    """A user's text must not start a line of its own, or steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:_MOST_LETTERS])
