"""The GPUs that Slurm is told about."""

from __future__ import annotations

from typing import Any

from ..amd.inventory import amd_facts
from ..gpus.exclusion import Exclusion
from ..inventory.nvidia import nvidia_facts


def live_gpus(excluded: Exclusion) -> list[dict[str, Any]]:
    """Unlike the facts, this fails if any driver does: a GPU that is missed would vanish from the cluster."""
    return [*nvidia_facts(excluded), *amd_facts(excluded)]
