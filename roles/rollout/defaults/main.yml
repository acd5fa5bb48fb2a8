---
gpu_containers: false
gpu_slurm: false
gpu_dcgm: false
gpu_before_change: ""
gpu_after_change: ""
gpu_rollback_file: ""
