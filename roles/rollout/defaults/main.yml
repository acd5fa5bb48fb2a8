---
# gpu_slurm has no default: unset, it leaves a play that lists slurm_gres to bring Slurm in.
gpu_containers: false  # noqa: var-naming[no-role-prefix]
gpu_dcgm: false  # noqa: var-naming[no-role-prefix]
gpu_before_change: ""  # noqa: var-naming[no-role-prefix]
gpu_after_change: ""  # noqa: var-naming[no-role-prefix]
gpu_rollback_file: ""  # noqa: var-naming[no-role-prefix]
