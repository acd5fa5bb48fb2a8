---
# gpu_slurm and gpu_kubernetes have no default: unset, they leave a play that lists their role to bring it in.
gpu_containers: false  # noqa: var-naming[no-role-prefix]
gpu_dcgm: false  # noqa: var-naming[no-role-prefix]
gpu_before_change: ""  # noqa: var-naming[no-role-prefix]
gpu_after_change: ""  # noqa: var-naming[no-role-prefix]
gpu_rollback_file: ""  # noqa: var-naming[no-role-prefix]
