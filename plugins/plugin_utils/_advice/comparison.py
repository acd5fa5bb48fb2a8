"""Sum up replays, and say whether one is surely better than another."""

from __future__ import annotations

import math
import random
from collections import Counter
from dataclasses import dataclass
from typing import Sequence

from .demand import Task
from .replay import Replay

FEWEST_JOBS = 40
LEAST_GAIN = 0.1
LEAST_GAIN_ON_A_HALF = 0.05
_PERIODS = 12  # Neighbouring jobs wait together, so whole periods are drawn and not jobs.
_DRAWS = 1000


@dataclass(frozen=True)
class Outcome:
    """In seconds, of the jobs that could run."""

    mean_wait: float
    p95_wait: float
    mean_time: float  # From submission to end.
    stranded: int  # Jobs for which the layout has no device.

    @classmethod
    def of(cls, replays: Sequence[Replay]) -> Outcome:
        waits = sorted(wait for one in replays for wait in one.waits if wait < math.inf)
        stranded = sum(len(one.waits) for one in replays) - len(waits)
        if not waits:
            return cls(0, 0, 0, stranded)
        total = sum(time for one in replays for time in one.times if time < math.inf)
        return cls(sum(waits) / len(waits), waits[math.ceil(0.95 * len(waits)) - 1], total / len(waits), stranded)


@dataclass(frozen=True)
class Gain:
    """The share of the time from submission to end that is saved. A loss is negative."""

    mean: float
    low: float  # Nine in ten resamplings of the history's periods lie between these two.
    high: float
    halves: tuple[float, ...]

    @classmethod
    def of(cls, before: Sequence[Replay], after: Sequence[Replay]) -> Gain:
        """Each has one replay for each half of the history."""
        halves = [_periods(*pair) for pair in zip(before, after)]
        periods, rng = [period for half in halves for period in half], random.Random(0)
        draws = sorted(_saved(rng.choices(periods, k=len(periods))) for __ in range(_DRAWS))
        return cls(_saved(periods), draws[_DRAWS // 20], draws[-1 - _DRAWS // 20], tuple(map(_saved, halves)))

    @property
    def is_sure(self) -> bool:
        return self.mean >= LEAST_GAIN and self.low > 0 and min(self.halves) >= LEAST_GAIN_ON_A_HALF


def half_of_the_users(tasks: Sequence[Task]) -> list[bool]:
    """Say of each job whether it belongs to one of two groups with about as many jobs. One user's jobs alternate."""
    jobs = Counter(task.job.user for task in tasks)
    if len(jobs) < 2:
        return [at % 2 == 0 for at in range(len(tasks))]
    sizes, groups = [0, 0], {}
    for user, count in jobs.most_common():
        groups[user] = sizes[1] < sizes[0]
        sizes[groups[user]] += count
    return [groups[task.job.user] for task in tasks]


def _periods(before: Replay, after: Replay) -> list[tuple[float, float]]:
    pairs = [pair for pair in zip(before.times, after.times) if max(pair) < math.inf]
    edges = [len(pairs) * number // (_PERIODS // 2) for number in range(_PERIODS // 2 + 1)]
    parts = [pairs[start:end] for start, end in zip(edges, edges[1:])]
    return [(sum(old for old, __ in part), sum(new for __, new in part)) for part in parts]


def _saved(periods: Sequence[tuple[float, float]]) -> float:
    before = sum(old for old, __ in periods)
    return 1 - sum(new for __, new in periods) / before if before else 0.0
