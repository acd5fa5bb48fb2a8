"""The followers of NVIDIA's devices. Only a run that writes imports this, since a host compiles what it imports."""

from __future__ import annotations

from functools import partial
from typing import ContextManager, Sequence

from ..containers import nvidia_specs
from ..dcgm import boot_job, upkeep
from ..gpus.exclusion import Exclusion
from ..nvidia.model import Gpu
from ..run import followers
from ..run.runs import Run


def renewals(excluded: Exclusion) -> followers.Renewals:
    return {followers.NVIDIA_CDI: nvidia_specs.renew, followers.DCGM: partial(upkeep.renew, excluded)}


def following(gpus: Sequence[Gpu], run: Run, excluded: Exclusion) -> ContextManager[list[str]]:
    """Enter before these GPUs or the names of their slices change. They include one that only loses a name."""

    def prepare() -> None:
        if gpus:
            nvidia_specs.withdraw(gpus)
            if boot_job.RECORD.path.exists():
                followers.mark_lagging(followers.DCGM)

    # A roll-out syncs DCGM once, after all of its changes.
    due = {followers.NVIDIA_CDI: nvidia_specs.renew} if run.is_rollout else renewals(excluded)
    return followers.around_write(prepare, due if gpus else {})
