---
# amd_partition_layout has no default: unset, it leaves the GPUs alone.
amd_partition_override: ""
amd_partition_services:
  - amd-metrics-exporter
  - gpuagent
amd_partition_protect: []
amd_partition_persist: true
