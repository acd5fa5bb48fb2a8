"""The jobs that a site ran, whichever source told of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, NamedTuple, Sequence


class Job(NamedTuple):
    """One run on GPUs. Times are seconds since 1970, and submit <= start < end. None is not known."""

    id: str  # A requeued job has one entry for each run.
    user: str
    submit: float  # When nothing but the queue kept it from starting.
    start: float
    end: float
    gpus: int = 1  # Devices on all of its nodes: whole GPUs or slices.
    gpu_memory_mib: float | None = None  # The peak on one device.
    gpu_utilization: float | None = None  # The mean, from 0 to 100, of the device that it had.
    type: str = ""  # The scheduler's word for its devices, such as a100 or 1g.10gb.
    cpus: int | None = None  # On all of its nodes, as is the host memory.
    memory_mib: float | None = None
    nodes: int = 1
    node: str = ""  # The scheduler's name for the first of its nodes.
    # The device that it had, as far as the fleet tells.
    model: str = ""  # The GPU's `name` in the facts.
    profile: str = ""  # A MIG profile, or an AMD mode. Empty for a whole GPU.
    share: float = 1.0  # Of a whole GPU.
    utilization_is_peak: bool = False  # Slurm keeps no mean, so the mean is at most this.

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class History:
    """The jobs of one cluster, in the order of submission."""

    source: str  # "Slurm's accounting on head", or a file's name.
    jobs: Sequence[Job]
    left_out: Mapping[str, int] = field(default_factory=dict)  # How many jobs do not count, by reason.
    notes: Sequence[str] = ()  # Sentences on how the source was read.
    doubts: Sequence[str] = ()  # Sentences on why a replay would mislead, so that no change can be advised.

    @property
    def start(self) -> float:
        return self.jobs[0].submit

    @property
    def end(self) -> float:
        return max(job.end for job in self.jobs)
