---
gpu_adopt_file: gpu-adopted.yml  # noqa: var-naming[no-role-prefix]
gpu_advise_days: 30  # noqa: var-naming[no-role-prefix]
gpu_advise_dir: gpu-advice  # noqa: var-naming[no-role-prefix]
gpu_capacity_file: gpu-capacity.yml  # noqa: var-naming[no-role-prefix]
gpu_metrics_file: gpu-metrics.csv  # noqa: var-naming[no-role-prefix]
gpu_report_dir: gpu-report  # noqa: var-naming[no-role-prefix]
