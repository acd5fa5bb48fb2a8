"""The runs on GPUs that the rows of sacct tell of."""

from __future__ import annotations

import base64
import json
import math
import re
import zlib
from collections import Counter
from functools import lru_cache
from typing import Callable, Iterator, Mapping, NamedTuple, Optional

from ..base.errors import Invalid
from ..base.values import shown

# Every release from 23.02 on has these.
FIELDS = (
    *("JobID", "User", "Submit", "Eligible", "Start", "End", "NodeList"),
    *("ReqTRES", "AllocTRES", "TRESUsageInTot", "TRESUsageInMax", "AdminComment"),
)
MOST_JOBS = 2_000_000
NEVER_STARTED = "never started"

_MIB = 2**20
_SAMPLE_SECONDS = 30  # The default of JobAcctGatherFrequency.
_MOST_JOBSTATS_BYTES = 16 * _MIB
_AMOUNT = re.compile(r"([0-9]+(?:\.[0-9]+)?)([KMGTP]?)")
_JOBSTATS = re.compile(r"JS1:([A-Za-z0-9+/=]{16,})")

Row = Mapping[str, str]  # By the field's name in lower case.
Clock = Callable[[str], Optional[float]]


class Run(NamedTuple):
    id: str
    user: str
    submit: float
    start: float
    end: float | None  # None while it runs.
    gpus: int
    type: str
    cpus: int | None
    memory_mib: float | None
    nodes: int
    node_list: str
    gpu_memory_mib: float | None = None
    gpu_utilization: float | None = None
    utilization_is_peak: bool = False


class _Step(NamedTuple):
    start: float
    end: float
    memory_mib: float
    utilization: float


class _Resources(NamedTuple):
    gpus: int
    type: str
    cpus: int | None
    memory_mib: float | None
    nodes: int
    is_shared: bool


class Runs:
    """Collects rows. One that comes twice counts once, so the answers for neighbouring days may overlap."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # A requeued job has a row for each run, with the time of the requeue as its Submit.
        self._runs: dict[tuple[str, float | None], Run | str] = {}
        self._steps: dict[tuple[str, float | None], dict[str, _Step]] = {}
        self._unmeasured: dict[tuple[str, float | None], set[str]] = {}  # The steps that may have used anything.
        self._newest: dict[str, tuple[str, float | None]] = {}

    def add(self, row: Row) -> None:
        job, _dot, step = row["jobid"].partition(".")
        if step:
            self._add_step(job, step, row)
            return
        given = _resources(row["alloctres"] or row.get("reqtres", ""))
        if not (given.gpus or given.is_shared):
            self._newest.pop(job, None)  # Slurm uses ids again.
            return
        self._newest[job] = key = (job, self._clock(row["submit"]))
        self._runs[key] = self._run(row, key[1], given)
        if len(self._runs) > MOST_JOBS:
            raise Invalid(f"There are more than {MOST_JOBS:,} jobs with GPUs, which is the limit. Take fewer days.")

    @property
    def left_out(self) -> dict[str, int]:
        return dict(Counter(reason for reason in self._runs.values() if isinstance(reason, str)))

    def __iter__(self) -> Iterator[Run]:
        for key, run in self._runs.items():
            if isinstance(run, Run):
                # Steps tell nothing until they end. Of several GPUs they give a sum, or before 24.05.1 the last.
                has_steps = key in self._steps and run.gpu_memory_mib is None and run.end and run.gpus == 1
                yield _with_peaks(run, self._steps[key]) if has_steps and not self._unmeasured.get(key) else run

    def _run(self, row: Row, submit: float | None, given: _Resources) -> Run | str:
        """The run, or why it does not count."""
        start, end, node_list = self._clock(row["start"]), self._clock(row["end"]), row.get("nodelist", "")
        if start is None or not row["alloctres"] or node_list.startswith("None assigned"):
            return NEVER_STARTED
        if not given.gpus:
            return "shared a GPU by shard or mps"
        # Until it is eligible, a job waits for its begin time, a hold or another job, and no layout would help.
        ready = min(start, max(submit or 0, self._clock(row.get("eligible", "")) or 0) or start)
        memory, utilization = _jobstats(row.get("admincomment", ""), given.gpus)
        held = (given.gpus, given.type, given.cpus, given.memory_mib, given.nodes, node_list)
        return Run(row["jobid"], row.get("user", ""), ready, start, end, *held, memory, utilization)

    def _add_step(self, job: str, step: str, row: Row) -> None:
        if job not in self._newest:
            return
        # The total is the sum of the tasks' peaks. Before 23.02.3 it was their last sample, which may be lower.
        texts = row.get("tresusageintot", ""), row.get("tresusageinmax", "")
        key = self._newest[job]
        if any("gres/gpumem=" in text for text in texts):
            self._unmeasured.get(key, set()).discard(step)  # An earlier row may be from before it ended.
        elif step not in ("batch", "extern"):
            start, end = self._times(row)
            if end - start > _SAMPLE_SECONDS:
                self._unmeasured.setdefault(key, set()).add(step)
        memory = max(_usage(text, "gres/gpumem=") for text in texts) / _MIB
        # Zero is also what Slurm has for a slice, and for a step that ended between two samples.
        if memory:
            load = max(_usage(text, "gres/gpuutil=") for text in texts)
            self._steps.setdefault(key, {})[step] = _Step(*self._times(row), memory, load)

    def _times(self, row: Row) -> tuple[float, float]:
        return self._clock(row["start"]) or 0, self._clock(row["end"]) or math.inf


def _with_peaks(run: Run, steps: Mapping[str, _Step]) -> Run:
    """Steps that run at the same time share the GPU, so their peaks add up."""
    events = [(step.start, 1, step) for step in steps.values()]
    events += [(max(step.end, step.start + 0.5), -1, step) for step in steps.values()]
    memory = load = most_memory = most_load = 0.0
    for _time, sign, step in sorted(events):
        memory, load = memory + sign * step.memory_mib, load + sign * step.utilization
        most_memory, most_load = max(most_memory, memory), max(most_load, load)
    utilization = min(most_load, 100) or None
    return run._replace(
        gpu_memory_mib=round(most_memory, 1), gpu_utilization=utilization, utilization_is_peak=bool(utilization)
    )


@lru_cache(maxsize=4096)
def _resources(text: str) -> _Resources:
    """Read a value such as cpu=4,gres/gpu:a100=1,gres/gpu=1,mem=16G,node=1."""
    if text.endswith("+"):
        raise Invalid(f"sacct has cut {shown(text)} short. Run it with --parsable2.")
    amounts = dict(item.rpartition("=")[::2] for item in text.split(","))
    types = {key.partition(":")[2]: int(_amount(amounts[key])) for key in amounts if key.startswith("gres/gpu:")}
    gpus = int(_amount(amounts["gres/gpu"])) if "gres/gpu" in amounts else sum(types.values())
    return _Resources(
        gpus=gpus,
        type=next((name for name, count in types.items() if count == gpus), ""),
        cpus=int(_amount(amounts["cpu"])) if "cpu" in amounts else None,
        memory_mib=_amount(amounts["mem"], "M") / _MIB if "mem" in amounts else None,
        nodes=int(_amount(amounts.get("node", "1"))),
        is_shared=any(key.startswith(("gres/shard", "gres/mps")) for key in amounts),
    )


def _usage(text: str, key: str) -> float:
    value = text.partition(key)[2].partition(",")[0]
    return 0 if value in ("", "NONE") else _amount(value)


def _amount(text: str, unit: str = " ") -> float:
    match = _AMOUNT.fullmatch(text)
    if match is None:
        raise Invalid(f"{shown(text)} is not an amount as sacct prints it.")
    return float(match[1]) * 1024 ** " KMGTP".index(match[2] or unit)


def _jobstats(comment: str, gpus: int) -> tuple[float | None, float | None]:
    """The peak memory of one GPU and the mean load. JS1:Short, JS1:None and damaged figures tell nothing."""
    match = _JOBSTATS.search(comment.replace(" ", ""))
    if match is None:
        return None, None
    try:
        text = zlib.decompressobj(wbits=31).decompress(base64.b64decode(match[1]), _MOST_JOBSTATS_BYTES)
        nodes = json.loads(text)["nodes"].values()
        memory, load = (
            [float(value) for node in nodes for value in node.get(key, {}).values() if 0 <= value < math.inf]
            for key in ("gpu_used_memory", "gpu_utilization")
        )
    except (zlib.error, ValueError, LookupError, TypeError, AttributeError):
        return None, None
    return (
        round(max(memory) / _MIB, 1) if len(memory) >= gpus else None,
        min(sum(load) / len(load), 100) if len(load) >= gpus else None,
    )
