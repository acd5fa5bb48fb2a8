"""How much the jobs held at one time."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, Callable, Iterable, Iterator, Sequence

from .jobs import History, Job
from .kinds import present_kinds
from .site_hosts import SiteHost
from .usage import DAY, Idle

# Slurm counts whole seconds, and a saved history may have rounded the memory.
_TOLERANCE = 1.02


def unneeded_slices(history: History, hosts: Sequence[SiteHost]) -> list[Idle]:
    """Of each kind, the slices that the jobs never needed all at once, or not in the last day."""
    devices = [(kind, device, host) for host in hosts for kind, device in present_kinds(host) if kind.profile]
    start, end, idle = history.start, history.end, []
    for (model, profile), count in Counter((kind.model, kind.profile) for kind, _device, _host in devices).items():
        these = [(device, host) for kind, device, host in devices if (kind.model, kind.profile) == (model, profile)]
        # A slice may be no older than its host's last change.
        begins = max(start, *(host.changed for _device, host in these))
        jobs = (job for job in history.jobs if job.profile == profile and job.model in ("", model))
        last_needed = [begins] * count
        for moment, before, after in _levels(jobs, lambda job: job.gpus):
            for place in range(int(after), min(int(before), count)):
                last_needed[place] = max(moment, begins)
        held = sum(device["busy"] is not False for device, _host in these)
        for since, number in Counter(last_needed[held:]).items():
            if since == start or since <= end - DAY:
                idle.append(Idle(model, profile, since, since == begins, number))
    return idle


def with_enforced_limits(history: History, hosts: Sequence[SiteHost]) -> list[SiteHost]:
    """Forget the hosts' cores or memory if the jobs held more than that at once: it did not limit them."""
    by_node = {host.node: [host] for host in hosts}
    groups = defaultdict(list)
    for job in history.jobs:
        groups[job.node if job.node in by_node else None].append(job)

    def is_exceeded(key: str) -> bool:
        for node, jobs in groups.items():
            room = sum(getattr(host, key) or 0 for host in (by_node[node] if node else hosts)) * _TOLERANCE
            levels = _levels((job for job in jobs if getattr(job, key)), lambda job: getattr(job, key) / job.nodes)
            if room and any(after > room for _moment, _before, after in levels):
                return True
        return False

    unlimited: dict[str, Any] = dict.fromkeys(filter(is_exceeded, ("cpus", "memory_mib")))
    return [replace(host, **unlimited) for host in hosts]


def most_devices(jobs: Iterable[Job]) -> int:
    """How many the jobs held at once, by their recorded times."""
    return int(max((after for _moment, _before, after in _levels(jobs, lambda job: job.gpus)), default=0))


def _levels(jobs: Iterable[Job], amount: Callable[[Job], float]) -> Iterator[tuple[float, float, float]]:
    """Each moment at which the amount in use changes, with that before and after."""
    changes: dict[float, float] = defaultdict(float)
    for job in jobs:
        changes[job.start] += amount(job)
        changes[job.end] -= amount(job)
    level = 0.0
    for moment in sorted(changes):
        yield moment, level, level + changes[moment]
        level += changes[moment]
