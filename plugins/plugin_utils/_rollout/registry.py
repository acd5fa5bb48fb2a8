"""Everything that takes part in a host's change, in the order of its steps."""

from __future__ import annotations

from .participant import Kind, Participant

# The first is on every host, and its plan says whether the host has others. A state without a variable is the
# operation of one playbook.
PARTICIPANTS = (
    Participant("mig", Kind.STATE, "mig", "the slices", "mig_layout", "mig_layout_override"),
    Participant("settings", Kind.STATE, "gpu_settings", "the settings", "gpu_settings", "gpu_settings_override"),
    Participant("amd", Kind.STATE, "amd_partition", "the AMD modes", "amd_partition_layout", "amd_partition_override"),
    Participant("selftest", Kind.STATE, "gpu_selftest", "the GPU under test"),
    Participant("maintenance", Kind.STATE, "gpu_maintenance", "the host under maintenance"),
    Participant("containers", Kind.FOLLOWER, "container_runtime", "Docker and CDI", "gpu_containers"),
    Participant("dcgm", Kind.FOLLOWER, "dcgm", "DCGM", "gpu_dcgm"),
    Participant("slurm", Kind.SCHEDULER, "slurm_gres", "the Slurm node", "gpu_slurm"),
    Participant("kubernetes", Kind.SCHEDULER, "kubernetes_node", "the Kubernetes node", "gpu_kubernetes"),
)

FIRST = PARTICIPANTS[0]
BY_NAME = {participant.name: participant for participant in PARTICIPANTS}
STATES = tuple(participant for participant in PARTICIPANTS if participant.kind is Kind.STATE)
