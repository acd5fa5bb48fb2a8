---
argument_specs:
  main:
    short_description: Give a host's AMD GPUs the compute modes from inventory
    description:
      - Plans first. Only if a mode must change, it stops AMD's exporter, switches the GPUs, stores the modes for the
        next boot and restores the exporter.
    options:
      amd_partition_layout:
        description:
          - A mode for every GPU (SPX, DPX, TPX, QPX or CPX), or entries with C(gpus) and C(compute).
          - With no layout set the GPUs are left alone.
        type: raw
      amd_partition_override:
        description: Modes that win over O(amd_partition_layout), unless it is blank. The rollback file sets it.
        type: raw
        default: ""
      amd_partition_services:
        description: The units to stop around a switch, in that order. V([]) touches none.
        type: list
        elements: str
        default: [amd-metrics-exporter, gpuagent]
      amd_partition_protect:
        description: UUIDs of GPUs or partitions that count as busy even when idle.
        type: list
        elements: str
        default: []
      amd_partition_persist:
        description: Whether a systemd unit restores the modes at boot. V(false) removes an earlier one.
        type: bool
        default: true
