"""The GPUs that Slurm is told about."""

from __future__ import annotations

from ..amd.listing import amd_gpus
from ..gpus.exclusion import Exclusion
from ..gpus.listing import GpuFacts
from ..nvidia.listing import nvidia_gpus


def live_gpus(excluded: Exclusion) -> list[GpuFacts]:
    """Unlike the facts, this fails if any driver does: a GPU that is missed would vanish from the cluster."""
    return [*nvidia_gpus(excluded), *amd_gpus(excluded)]
