"""A source's runs as a history."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import Mapping, Sequence

from ...module_utils._core.base.hostlists import expand
from ...module_utils._core.slurm.sacct import Run
from .jobs import History, Job


def history_of(
    source: str,
    runs: Sequence[Run],
    left_out: Mapping[str, int],
    notes: Sequence[str] = (),
    period: tuple[float, float] | None = None,
) -> History:
    """A run counts for the part of it that lies in the period. One that has not ended holds its GPUs until then."""
    since, until = period or (0, max((run.end or run.start for run in runs), default=0))
    jobs, reasons = [], Counter(left_out)
    for run in runs:
        start, end = max(run.start, since), min(run.end or until, until)
        if run.end and run.end < run.start:  # Local times, across the night on which the clocks go back.
            reasons["end before they start (run sacct with TZ=UTC)"] += 1
            continue
        if end <= start:
            reasons["ran for less than a second"] += 1
            continue
        jobs.append(
            Job(
                id=run.id,
                user=run.user or "not known",
                submit=max(run.submit, since),
                start=start,
                end=end,
                gpus=run.gpus,
                gpu_memory_mib=run.gpu_memory_mib,
                gpu_utilization=run.gpu_utilization,
                type=run.type,
                cpus=run.cpus,
                memory_mib=run.memory_mib,
                nodes=run.nodes,
                node=_first_node(run.node_list),
                utilization_is_peak=run.utilization_is_peak,
            )
        )
    jobs.sort(key=lambda job: (job.submit, len(job.id), job.id))
    running = sum(run.end is None for run in runs)
    unended = [f"Jobs that had not ended count up to the end of the history: {running:,}."] if running else []
    return History(source, jobs, dict(reasons), [*notes, *unended])


@lru_cache(maxsize=2**16)
def _first_node(node_list: str) -> str:
    return next(iter(expand(node_list)), "")
