"""Compare the ways to run a fleet on its history, and choose one.

The history is cut in two. Each half is judged on the layout that was fitted to the other, and those replays give
every figure that is shown. The layout that is then advised is fitted to all of it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Mapping, Sequence

from .._capacity.planning import without_cycle_collection
from .comparison import FEWEST_JOBS, LEAST_GAIN, Gain, Outcome, half_of_the_users
from .demand import Task, is_known, smaller_device, tasks_of
from .fitting import Fitter, can_follow_demand, whole_gpus
from .fleet import Fleet, Host, Kind
from .jobs import History
from .layouts import host_layouts
from .occupancy import most_devices
from .replay import Replay, Setup, replay
from .requests import LostRequest, lost_requests

TODAY, WHOLE, MIX, ON_DEMAND = "today", "whole", "mix", "on_demand"
# With more jobs than this share for which today's layout has no device, it cannot stay.
_MOST_STRANDED = 0.02


class Reason(str, Enum):
    GAIN = "gain"
    STRANDED = "stranded"  # Today's layout cannot run the history.
    NO_GAIN = "no_gain"
    IN_DOUBT = "in_doubt"
    FEW_JOBS = "few_jobs"
    USE_UNKNOWN = "use_unknown"
    NOTHING_TO_CHANGE = "nothing_to_change"


@dataclass(frozen=True)
class Option:
    key: str
    setup: Setup  # Fitted to the whole history.
    held_out: Outcome
    gain: Gain  # Over the baseline.
    overall: Outcome  # The whole history in one replay, on `setup`.
    lost: Sequence[LostRequest]  # With any, users who do not follow the rules could not run at all.
    with_half: Outcome | None = None  # If only half of the users follow the rules. Not every option has it.
    gain_with_half: float | None = None


@dataclass(frozen=True)
class Advice:
    fleet: Fleet
    tasks: Sequence[Task]
    left_out: int  # Jobs for which the fleet has no devices.
    options: Sequence[Option]
    baseline: str
    chosen: str
    reason: Reason
    layouts: Mapping[str, list[dict[str, Any]]]  # By host that changes.
    oversized: Sequence[tuple[Task, Kind]]  # Each with the smallest device that it would have fitted.
    doubts: Sequence[str]  # With any, the fleet is left as it is.
    most_devices: int  # That the history held at once.

    def option(self, key: str) -> Option:
        return next(option for option in self.options if option.key == key)

    @property
    def unknown(self) -> int:
        return sum(not is_known(task.job) for task in self.tasks)


@without_cycle_collection()
def advise(history: History, hosts: Mapping[str, Host]) -> Advice:
    fleet = Fleet(hosts)
    tasks, baseline = _runnable(tasks_of(history.jobs, fleet), fleet)
    trial = _Trial(fleet, tasks)
    fitter = Fitter(fleet, tasks)
    samples = (*(tasks[half] for half in reversed(trial.halves)), tasks)
    setups = {TODAY: [Setup(fleet.today, {})] * 3, WHOLE: [whole_gpus(fleet, tasks)] * 3}
    setups[MIX] = list(map(fitter.fixed_mix, samples))
    if any(can_follow_demand(fleet, card) for card in fleet.today):
        setups[ON_DEMAND] = list(map(fitter.on_demand, samples, setups[MIX]))
    replays = {key: trial.held_out(fitted) for key, fitted in setups.items()}
    options = {key: trial.option(key, fitted, replays[baseline]) for key, fitted in setups.items()}

    # From the simplest to run on, each must surely beat the best so far.
    chosen = TODAY if history.doubts else baseline
    for key, option in () if history.doubts else options.items():
        is_sure = option.gain.is_sure and Gain.of(replays[chosen], replays[key]).is_sure
        holds = option.overall.mean_time < options[chosen].overall.mean_time
        if is_sure and holds and len(tasks) >= FEWEST_JOBS and not option.held_out.stranded + option.overall.stranded:
            chosen = key
    for key in dict.fromkeys((MIX, chosen)):
        if options[key].setup.rules and options[key].gain.mean > 0 and not options[key].lost:
            options[key] = trial.with_half(options[key], setups[key], options[baseline])
    smaller = {need: smaller_device(need, fleet) for need in {task.need for task in tasks}}
    return Advice(
        fleet=fleet,
        tasks=tasks,
        left_out=len(history.jobs) - len(tasks),
        options=list(options.values()),
        baseline=baseline,
        chosen=chosen,
        reason=Reason.IN_DOUBT if history.doubts else _reason(fleet, tasks, options, baseline, chosen),
        layouts=host_layouts(fleet.today, options[chosen].setup.layout),
        oversized=[(task, kind) for task in tasks if (kind := smaller[task.need])],
        doubts=history.doubts,
        most_devices=most_devices(history.jobs),
    )


class _Trial:
    """Replays of one history. Options often share a layout, so none is made twice."""

    def __init__(self, fleet: Fleet, tasks: Sequence[Task]) -> None:
        self._fleet, self._tasks = fleet, tasks
        self.halves = (slice(0, len(tasks) // 2), slice(len(tasks) // 2, len(tasks)))
        self._groups = half_of_the_users(tasks)
        self._replays: dict[object, Replay] = {}

    def held_out(self, setups: Sequence[Setup], groups: Sequence[bool | None] = (None, None)) -> list[Replay]:
        """The second half starts with the queue that the first leaves, since a cut must not hide a backlog."""
        return [
            self._replay(setup, half.stop, group).of(half) for setup, half, group in zip(setups, self.halves, groups)
        ]

    def option(self, key: str, setups: Sequence[Setup], baseline: Sequence[Replay]) -> Option:
        """`setups` are for the first half, the second half and the whole."""
        replays, overall = self.held_out(setups), self._replay(setups[2], len(self._tasks))
        lost = lost_requests(self._fleet, setups[2], self._tasks)
        return Option(key, setups[2], Outcome.of(replays), Gain.of(baseline, replays), Outcome.of([overall]), lost)

    def with_half(self, option: Option, setups: Sequence[Setup], baseline: Option) -> Option:
        """One group of users follows the rules in the first half, and the other group in the second."""
        outcome = Outcome.of(self.held_out(setups, (True, False)))
        return replace(option, with_half=outcome, gain_with_half=1 - outcome.mean_time / baseline.held_out.mean_time)

    def _replay(self, setup: Setup, count: int, group: bool | None = None) -> Replay:
        group = group if setup.rules else None
        key = (count, group, *((card.devices, card.on_demand) for card in setup.layout), *setup.rules.items())
        if key not in self._replays:
            follows = () if group is None else [member == group for member in self._groups]
            self._replays[key] = replay(self._tasks[:count], self._fleet, setup, follows)
        return self._replays[key]


def _runnable(tasks: Sequence[Task], fleet: Fleet) -> tuple[list[Task], str]:
    """The jobs that the baseline can run, and which that is."""
    samples = list({task.need: task._replace(submit=0) for task in tasks}.values())

    def stranded(setup: Setup) -> set[object]:
        return {task.need for task, wait in zip(samples, replay(samples, fleet, setup).waits) if wait == math.inf}

    today, whole = stranded(Setup(fleet.today, {})), stranded(whole_gpus(fleet, tasks))
    # A job of which nothing is known may well have run on a slice.
    misfits = [task.job for task in tasks if task.need in today and task.need not in whole]
    proven = sum(bool(job.type or job.gpus > 1 or is_known(job)) for job in misfits)
    must_change = len(tasks) >= FEWEST_JOBS and proven > _MOST_STRANDED * len(tasks)
    lost = whole if must_change else today
    return [task for task in tasks if task.need not in lost], WHOLE if must_change else TODAY


def _reason(fleet: Fleet, tasks: Sequence[Task], options: Mapping[str, Option], baseline: str, chosen: str) -> Reason:
    if chosen != TODAY:
        return Reason.STRANDED if chosen == baseline else Reason.GAIN
    if all(card.fixed_because for card in fleet.today):
        return Reason.NOTHING_TO_CHANGE
    if len(tasks) < FEWEST_JOBS:
        return Reason.FEW_JOBS
    hindsight = options[TODAY].overall.mean_time * (1 - LEAST_GAIN)
    if any(option.gain.high >= LEAST_GAIN or option.overall.mean_time < hindsight for option in options.values()):
        return Reason.IN_DOUBT
    return Reason.NO_GAIN if any(is_known(task.job) or task.job.profile for task in tasks) else Reason.USE_UNKNOWN
