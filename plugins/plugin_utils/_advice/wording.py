"""The advice in sentences, for the terminal and the page."""

from __future__ import annotations

import time
from collections import Counter
from typing import Iterable

from .advice import MIX, ON_DEMAND, TODAY, WHOLE, Advice, Option, Reason
from .comparison import FEWEST_JOBS, LEAST_GAIN, LEAST_GAIN_ON_A_HALF
from .demand import HEADROOM
from .fleet import UNLISTED, UNSPLITTABLE, Card, device_counts
from .layouts import changed_cards
from .replay import PERIOD
from .requests import LostRequest, Request, requests
from .reshaping import PAUSE
from .usage import DAY, HOUR

TITLES = {TODAY: "Today's layout", WHOLE: "Whole GPUs", MIX: "The best fixed mix", ON_DEMAND: "Following demand"}
_LEAVE = "Leave the fleet as it is"
_MOST_DEVICES = 1.25  # Times those of the fleet. A history that held more at once is of another.


def answer_lines(advice: Advice) -> list[str]:
    asked = requests(advice.fleet, advice.option(advice.chosen).setup, advice.tasks)
    several = len({request.kind.model for request in asked}) > 1
    typed = [
        f"  {request.text} for {who_asks(request)}" + (f" on {request.kind.model}" if several else "")
        for request in asked
    ]
    return [answer(advice), *evidence(advice), *(["Users should ask for the first that fits:", *typed] * bool(typed))]


def answer(advice: Advice) -> str:
    option = advice.option(advice.chosen)
    if advice.doubts:
        return f"{_LEAVE}: any gain is in doubt."
    if advice.reason is Reason.GAIN:
        if_asked = ", if users ask for the slices" if option.setup.rules else ""
        than = "" if advice.baseline == TODAY else " than on whole GPUs"
        return f"{_action(advice)}: jobs would end {percent(option.gain.mean)} sooner{than}{if_asked}."
    if advice.reason is Reason.STRANDED:
        stranded = advice.option(TODAY).overall.stranded
        return f"{_action(advice)}: today's layout has no device for {counted(stranded, 'job')} of the history."
    return {
        Reason.NO_GAIN: f"{_LEAVE}: no other layout would have ended its jobs clearly sooner.",
        Reason.IN_DOUBT: f"{_LEAVE}: another layout might help, but its gain is in doubt.",
        Reason.FEW_JOBS: f"{_LEAVE}: advice needs {FEWEST_JOBS} jobs that it can run, and has {len(advice.tasks)}.",
        Reason.USE_UNKNOWN: f"{_LEAVE}: the history does not say how much of its GPU any job used.",
        Reason.NOTHING_TO_CHANGE: f"{_LEAVE}: it has no GPU that advice may split.",
    }[advice.reason]


def evidence(advice: Advice) -> list[str]:
    option, before = advice.option(advice.chosen), advice.option(advice.baseline).held_out
    lines = list(advice.doubts)
    if advice.reason is Reason.GAIN:
        lines.append(
            f"On history that the layout was not fitted to, the mean time from submission to end goes from "
            f"{duration(before.mean_time)} to {duration(option.held_out.mean_time)}. The saving is {spread(option)}."
        )
        if option.gain_with_half is not None:
            lines.append(f"If only half of the users ask, jobs end {change(option.gain_with_half)}.")
            if option.gain_with_half < 0:
                lines[-1] += " Tell the users before you change the layout."
    elif advice.reason in (Reason.IN_DOUBT, Reason.NO_GAIN) and not advice.doubts:
        lines.append(f"In a replay of today's layout, jobs wait {duration(before.mean_wait)} on average.")
        if advice.reason is Reason.IN_DOUBT:
            lines.append(_doubt(advice))
    lines += map(must_ask, option.lost)
    devices = sum(len(card.devices) for card in advice.fleet.today)
    if advice.most_devices > _MOST_DEVICES * devices:
        lines.append(
            f"The jobs held up to {counted(advice.most_devices, 'device')} at once, and these hosts have {devices:,}. "
            "So the history is not of this fleet as it was read, and the replay's waits are not those that users had."
        )
    if advice.unknown:
        lines.append(
            f"The use of {advice.unknown:,} of {counted(len(advice.tasks), 'job')} is not known, "
            "so they keep the device that they had."
        )
    if advice.left_out:
        lines.append(f"Jobs left out of the replay, since the fleet has no devices for them: {advice.left_out:,}.")
    return lines + _left_alone(card for card in advice.fleet.today if card.fixed_because == UNLISTED)


def must_ask(lost: LostRequest) -> str:
    return (
        f"{counted(lost.jobs, 'job')} ask{'s' * (lost.jobs == 1)} for {lost.text}, which will no longer exist; "
        f"{'it' if lost.jobs == 1 else 'they'} must ask for {' or '.join(lost.instead)}."
    )


def _doubt(advice: Advice) -> str:
    others = [option for option in advice.options if option.key != TODAY]
    best = max(others, key=lambda option: (option.gain.high, -option.overall.mean_time))
    hindsight = 1 - best.overall.mean_time / advice.option(TODAY).overall.mean_time
    first, second = map(change, best.gain.halves)
    return (
        f"{TITLES[best.key]} would end them {change(hindsight)} with hindsight. On history that it was not fitted to, "
        f"they end {first} in the first half and {second} in the second, and the saving is {spread(best)}."
    )


def who_asks(request: Request) -> str:
    if request.most_memory_mib is None:
        return "every other job"
    load = f" and {request.most_utilization}% of a whole GPU" if request.most_utilization != 100 else ""
    return f"jobs that use up to {gibibytes(request.most_memory_mib)}{load}"


def assumptions(advice: Advice) -> list[str]:
    fleet, tasks = advice.fleet, advice.tasks
    lines = [
        "The history is cut in two, and each half is judged on the layout fitted to the other. The advised layout "
        f"is fitted to both. A change must save {percent(LEAST_GAIN)} in all, {percent(LEAST_GAIN_ON_A_HALF)} on each "
        "half, and something in 19 of 20 resamplings of the history's periods.",
        f"A job needs its peak memory and {percent(HEADROOM - 1)} more. Many programs take whatever memory there is, "
        "so their jobs may need less than they show.",
        "On a slice, the busy part of a job's time grows as its compute shrinks. That is the worst case. "
        "No device is taken to make a job faster.",
        "A job whose use is not known keeps the device that it had.",
        "Jobs start oldest first, on exactly the type that they ask for. Priorities, fair share, partitions, limits "
        "and backfill among equal requests are left out. Users are taken to submit the same jobs at the same times.",
    ]
    if (most := max((task.job.gpus for task in tasks if not task.job.profile), default=0)) > 1:
        lines.append(f"Jobs on several GPUs need whole ones, so enough stay whole for the largest, which had {most}.")
    if any(host.scheduler == "slurm" for host in fleet.hosts.values()):
        lines.append("On Slurm, a waiting job keeps younger jobs of any type off the node that it waits for.")
    is_limited = any(host.cpus for host in fleet.hosts.values()) and any(task.cpus for task in tasks)
    lines.append(
        "A job also needs the cores and host memory that it had."
        if is_limited
        else "The cores of the nodes or of the jobs are not known. Check that a node has enough for all of its slices."
    )
    if any(option.key == ON_DEMAND for option in advice.options):
        lines.append(f"`rebalance` runs every {duration(PERIOD)}, and closes a node that it reshapes for {PAUSE} s.")
    else:
        lines.append("`on_demand` was not tried. It needs Kubernetes, or Slurm nodes of one or two GPUs.")
    if tasks:
        recorded = sum(task.job.start - task.submit for task in tasks) / len(tasks)
        lines.append(
            f"The history's own mean wait is {duration(recorded)}, and its replay on today's layout gives "
            f"{duration(advice.option(TODAY).overall.mean_wait)}. The more they differ, the more the replay misses."
        )
        if tasks[-1].submit - tasks[0].submit < 7 * DAY:
            lines.append("The history is shorter than a week, so it may not be typical.")
    return lines + _left_alone(card for card in fleet.today if card.fixed_because not in (None, UNSPLITTABLE))


def _left_alone(cards: Iterable[Card]) -> list[str]:
    fixed = Counter(card.fixed_because for card in cards)
    return [f"Left as they are, GPUs {why}: {count}." for why, count in fixed.items()]


def contents(cards: Iterable[Card]) -> str:
    """Such as "4 x 3g.40gb, 2 whole"."""
    cards = list(cards)
    counts = device_counts(card for card in cards if not card.on_demand)
    labels: Counter[str] = Counter()
    for kind in sorted(counts):
        labels[f"x {kind.profile}" if kind.profile else "whole"] += counts[kind]
    labels["on demand"] = sum(bool(card.on_demand) for card in cards)
    return ", ".join(f"{count:,} {label}" for label, count in labels.items() if count) or "no devices"


def _action(advice: Advice) -> str:
    today, layout = advice.fleet.today, advice.option(advice.chosen).setup.layout
    changed = list(changed_cards(today, layout))
    if not changed:
        return "Keep the layout"
    if advice.chosen == ON_DEMAND:
        return f"Let {_of_all(sum(bool(card.on_demand) for card in layout), len(layout))} follow demand"
    split = [card for card in layout if not card.fixed_because and any(kind.profile for __, kind in card.devices)]
    if not split:
        return f"Make {counted(len(changed), 'GPU')} whole again"
    return f"Split {_of_all(len(split), len(layout))} into {contents(split)}"


def _of_all(count: int, gpus: int) -> str:
    return f"{count:,} of the {gpus:,} GPUs" if count < gpus else f"all {gpus:,} GPUs" if gpus > 1 else "the GPU"


def spread(option: Option) -> str:
    return f"likely {percent(option.gain.low)} to {percent(option.gain.high)}"


def change(gain: float) -> str:
    if gain <= -1:
        return f"after {1 - gain:,.1f} times as long"
    return f"{percent(abs(gain))} {'sooner' if gain > 0 else 'later'}" if round(100 * gain) else "no sooner"


def percent(share: float) -> str:
    return f"{min(round(100 * share), 99 if share < 1 else 100):,}%"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 3 * DAY else f"{seconds / DAY:,.1f} days"


def day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def gibibytes(mebibytes: float) -> str:
    """Rounded down, since it is a limit."""
    return f"{mebibytes * 10 // 1024 / 10:g} GiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
