"""Use against size: where a model's jobs lie by memory and load, and which of that each slice could hold."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from .advice import Advice
from .demand import HEADROOM, Rule, is_known
from .fleet import Model

COLUMNS, ROWS = 32, 20
MOST_CHARTS = 4


class Dot(NamedTuple):
    """Positions are shares of a whole GPU."""

    memory: float
    load: float
    weight: float  # Its width, as a share of that of the cell with the most time.


class Region(NamedTuple):
    profile: str
    memory: float
    load: float


class Chart(NamedTuple):
    model: str
    gibibytes: float
    jobs: int
    dots: list[Dot]
    regions: list[Region]  # Largest first.


def charts(advice: Advice) -> list[Chart]:
    """For the models with the most jobs whose use is known."""
    rules = advice.option(advice.chosen).setup.rules
    found = (_chart(advice, model, rules.get(name)) for name, model in advice.fleet.models.items())
    return sorted((chart for chart in found if chart.jobs), key=lambda chart: -chart.jobs)[:MOST_CHARTS]


def _chart(advice: Advice, model: Model, advised: Rule | None) -> Chart:
    total = model.whole.memory_mib
    cells: Counter[tuple[int, int]] = Counter()
    jobs = 0
    for task in advice.tasks if total else ():
        job, had = task.job, task.need.had[0]
        if had.model == model.name and job.gpus == 1 and is_known(job):
            memory, load = (job.gpu_memory_mib or 0) / total, (job.gpu_utilization or 0) / 100 * had.compute
            cell = min(int(memory * COLUMNS), COLUMNS - 1), min(int(load * ROWS), ROWS - 1)
            cells[cell] += math.ceil(task.seconds * had.size)
            jobs += 1
    most = max(cells.values(), default=1)
    dots = [Dot((x + 0.5) / COLUMNS, (y + 0.5) / ROWS, math.sqrt(time / most)) for (x, y), time in cells.items()]
    rule = advised or Rule(tuple(model.sizes))
    regions = [
        Region(kind.profile, kind.memory_mib / HEADROOM / total, rule.most_utilization(kind) / 100)
        for kind in reversed(rule.sizes)
        if kind.compute < 1 and total
    ]
    return Chart(model.name, total / 1024, jobs, dots, regions)
