---
gpu_capacity_file: gpu-capacity.yml
gpu_report_dir: gpu-report
