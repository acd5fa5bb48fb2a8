"""Everything that takes part in a host's change, in the order of its steps."""

from __future__ import annotations

from typing import Any, Mapping

from .participant import Kind, Participant

# The first is on every host, and its plan says whether the host has others.
PARTICIPANTS = (
    Participant("mig", Kind.STATE, "slicewise.gpu.mig", way_back="mig_layout_override"),
    Participant("amd", Kind.STATE, "slicewise.gpu.amd_partition", "amd_partition_layout", "amd_partition_layout"),
    Participant("containers", Kind.FOLLOWER, "slicewise.gpu.container_runtime", "gpu_containers"),
    Participant("dcgm", Kind.FOLLOWER, "slicewise.gpu.dcgm", "gpu_dcgm", follows_record=True),
    Participant("slurm", Kind.SCHEDULER, "slicewise.gpu.slurm_gres", "gpu_slurm"),
)

FIRST = PARTICIPANTS[0]
BY_NAME = {participant.name: participant for participant in PARTICIPANTS}


def switched_on(variables: Mapping[str, Any]) -> list[Participant]:
    return [participant for participant in PARTICIPANTS if participant.is_switched_on(variables)]


def has_company(variables: Mapping[str, Any]) -> bool:
    return switched_on(variables) != [FIRST]
