"""The advice as one HTML file, with no script."""

from __future__ import annotations

import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from .._report.templates import source, template
from . import wording
from .advice import Advice
from .chart import charts
from .demand import MOST_SLOWDOWN, Task
from .fleet import Kind
from .jobs import History
from .layouts import GROUP, changed_cards
from .requests import requests
from .usage import HOUR, Usage

_FOLDER = Path(__file__).parent
FIRST_ROWS, MOST_ROWS, MOST_JOBS = 12, 500, 10  # advice.json has them all.


class Oversized(NamedTuple):
    """Some jobs that would have fitted a smaller device."""

    jobs: int
    hours: float
    sizes: list[tuple[str, int]]  # The commonest first.
    longest: list[tuple[Task, Kind]]


def page_text(advice: Advice | None, usage: Usage, history: History | None, notes: Sequence[str] = ()) -> str:
    page = template(
        _FOLDER / "page.html.j2",
        duration=wording.duration,
        percent=wording.percent,
        counted=wording.counted,
        change=wording.change,
        who_asks=wording.who_asks,
        must_ask=wording.must_ask,
        contents=wording.contents,
        spread=wording.spread,
        day=wording.day,
        minute=lambda seconds: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds)),
        number=lambda value: f"{value:,.1f}" if isinstance(value, float) and value < 100 else f"{value:,.0f}",
    )
    return page.render(
        style=source("page.css") + source("page.css", _FOLDER),
        advice=advice,
        usage=usage,
        history=history if history and history.jobs else None,
        notes=notes,
        first_rows=FIRST_ROWS,
        most_rows=MOST_ROWS,
        **(_of_advice(advice) if advice else _of_usage(usage)),
    )


def _of_usage(usage: Usage) -> dict[str, Any]:
    total, idle = usage.total, sum(one.count for one in usage.idle)
    load = (
        f"at work for {wording.percent(total.used / total.measured)} of the time" if total.measured else "not measured"
    )
    return {
        "answer": f"The devices were {load}, and {idle:,} of them stayed idle.",
        "evidence": ["A layout can be advised only from a history of jobs, which tells who waited for what."],
        "assumptions": [],
        "by_user": {},
    }


def _of_advice(advice: Advice) -> dict[str, Any]:
    by_user: dict[str, list[tuple[Task, Kind]]] = {}
    by_kind: dict[Kind, list[tuple[Task, Kind]]] = {}
    for task, kind in advice.oversized:
        by_user.setdefault(task.job.user, []).append((task, kind))
        by_kind.setdefault(kind, []).append((task, kind))
    chosen, others, today = advice.option(advice.chosen), advice.options[1:], advice.fleet.today
    return {
        "answer": wording.answer(advice),
        "evidence": wording.evidence(advice),
        "assumptions": wording.assumptions(advice),
        "titles": wording.TITLES,
        "chosen": chosen,
        "group": GROUP,
        "requests": requests(advice.fleet, chosen.setup, advice.tasks),
        "longest": max(option.held_out.mean_time for option in advice.options) or 1,
        "as_today": [
            one.key for one in others if not one.setup.rules and not any(changed_cards(today, one.setup.layout))
        ],
        "charts": charts(advice),
        "most_slowdown": MOST_SLOWDOWN,
        "by_user": {user: _oversized(jobs) for user, jobs in by_user.items()},
        "by_kind": {kind: _oversized(by_kind[kind]) for kind in sorted(by_kind)},
    }


def _oversized(jobs: Sequence[tuple[Task, Kind]]) -> Oversized:
    return Oversized(
        len(jobs),
        sum(task.seconds * task.need.had[0].size for task, __ in jobs) / HOUR,
        Counter(kind.profile for __, kind in jobs).most_common(),
        sorted(jobs, key=lambda pair: -pair[0].seconds)[:MOST_JOBS],
    )
