"""What was given out, how much of it was used, and which devices stayed idle."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Iterable, NamedTuple, Sequence

from .jobs import Job

HOUR = 3600
DAY = 24 * HOUR
WHOLE = "whole"


@dataclass
class Hours:
    """GPU hours. A slice counts as its share of a GPU."""

    name: str
    jobs: int = 0
    given: float = 0.0
    measured: float = 0.0  # The part of `given` whose utilisation is known.
    used: float = 0.0  # The part of `measured` in which the device was at work.
    used_is_upper_bound: bool = False  # Some of it comes from peaks.


class Use(NamedTuple):
    """One job, or one device of a host without a queue."""

    model: str
    profile: str
    user: str | None  # None for a device.
    hours: float
    utilization: float | None
    is_peak: bool = False


@dataclass(frozen=True)
class Idle:
    """One device that Prometheus saw idle, or some of a kind that no job needed."""

    model: str
    profile: str
    since: float
    at_least: bool  # It was idle when the records begin.
    count: int = 1
    host: str = ""  # Empty for a kind, since a queue may give a job any device of it.
    device: str = ""  # Such as "GPU 0 slice 9 (chat)".


@dataclass(frozen=True)
class Usage:
    """Each table has the most hours first, and `idle` the longest idle."""

    total: Hours
    by_profile: Sequence[Hours]
    by_model: Sequence[Hours]
    by_user: Sequence[Hours]
    idle: Sequence[Idle]
    unknown_jobs: int  # Those that lack a figure for memory or for utilisation.

    def as_data(self) -> dict[str, Any]:
        return asdict(self)


def usage(jobs: Sequence[Job], devices: Iterable[Use] = (), idle: Iterable[Idle] = ()) -> Usage:
    kinds: dict[tuple[str, str, str | None], Hours] = defaultdict(lambda: Hours(""))
    for uses in (map(_use, jobs), devices):
        for use in uses:
            hours = kinds[use.profile or WHOLE, use.model or "not known", use.user]
            hours.jobs += use.user is not None
            hours.given += use.hours
            if use.utilization is not None:
                hours.measured += use.hours
                hours.used += use.hours * use.utilization / 100
                hours.used_is_upper_bound |= use.is_peak

    def table(column: int) -> list[Hours]:
        rows = defaultdict(list)
        for key, hours in kinds.items():
            rows[key[column]].append(hours)
        sums = (_sum(name, parts) for name, parts in rows.items() if name is not None)
        return sorted(sums, key=lambda row: (-row.given, row.name))

    return Usage(
        total=_sum("all", list(kinds.values())),
        by_profile=table(0),
        by_model=table(1),
        by_user=table(2),
        idle=sorted(idle, key=lambda one: (one.since, one.host, one.device, one.model, one.profile)),
        unknown_jobs=sum(job.gpu_memory_mib is None or job.gpu_utilization is None for job in jobs),
    )


def _use(job: Job) -> Use:
    hours = job.seconds / HOUR * job.gpus * job.share
    return Use(job.model, job.profile, job.user, hours, job.gpu_utilization, job.utilization_is_peak)


def _sum(name: str, parts: Sequence[Hours]) -> Hours:
    given, measured, used = (
        round(sum(getattr(part, key) for part in parts), 4) for key in ("given", "measured", "used")
    )
    is_bound = any(part.used_is_upper_bound for part in parts)
    return Hours(name, sum(part.jobs for part in parts), given, measured, used, is_bound)
