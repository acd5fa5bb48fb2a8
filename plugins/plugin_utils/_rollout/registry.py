"""Everything that takes part in a host's change, in the order of its steps."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

from ...module_utils._core.base.errors import Invalid
from .participant import SELFTEST, Kind, Participant

# The first is on every host, and its plan says whether the host has others.
PARTICIPANTS = (
    Participant("mig", Kind.STATE, "slicewise.gpu.mig", way_back="mig_layout_override"),
    Participant(
        "settings", Kind.STATE, "slicewise.gpu.gpu_settings", "gpu_settings", "gpu_settings_override", is_volatile=True
    ),
    Participant("amd", Kind.STATE, "slicewise.gpu.amd_partition", "amd_partition_layout", "amd_partition_override"),
    Participant("selftest", Kind.STATE, "slicewise.gpu.gpu_selftest", SELFTEST, is_alone=True),
    Participant("containers", Kind.FOLLOWER, "slicewise.gpu.container_runtime", "gpu_containers"),
    Participant("dcgm", Kind.FOLLOWER, "slicewise.gpu.dcgm", "gpu_dcgm", follows_record=True),
    Participant("slurm", Kind.SCHEDULER, "slicewise.gpu.slurm_gres", "gpu_slurm"),
    Participant("kubernetes", Kind.SCHEDULER, "slicewise.gpu.kubernetes_node", "gpu_kubernetes"),
)

FIRST = PARTICIPANTS[0]
BY_NAME = {participant.name: participant for participant in PARTICIPANTS}


def switched_on(variables: Mapping[str, Any]) -> list[Participant]:
    participants = [participant for participant in PARTICIPANTS if participant.is_switched_on(variables)]
    refuse_two_schedulers(participants)
    return participants


def refuse_two_schedulers(participants: Iterable[Participant]) -> None:
    switches = sorted({f"`{one.variable}`" for one in participants if one.kind is Kind.SCHEDULER})
    if switches[1:]:
        raise Invalid(
            f"This host has both {' and '.join(switches)}, by its variables or by the roles of the play. "
            "Two schedulers would give one device to two jobs. Keep one."
        )


def has_company(variables: Mapping[str, Any]) -> bool:
    return switched_on(variables) != [FIRST]
