---
argument_specs:
  main:
    short_description: The steps of the playbooks adopt, advise, capacity, metrics, rebalance and report
    description:
      - The playbooks call this role's task files, so it is not run alone. These are their variables.
      - It also reads those of the roles mig and amd_partition, and changes no host itself.
    options:
      gpu_hosts:
        description: An extra var with the pattern of hosts. The default is V(all).
        type: raw
      mig_demand:
        description: The least number of slices that the fleet should have, by profile. The capacity playbook needs it.
        type: raw
      mig_waiting:
        description: For rebalance, the slices that the jobs of a scheduler without a role wait for, by profile.
        type: raw
      mig_allow_split:
        description: Whether capacity may split this host's idle whole GPUs, or which of them, as a value for C(gpus).
        type: raw
        default: false
      gpu_adopt_file:
        description: The inventory file that adopt writes on the controller.
        type: str
        default: gpu-adopted.yml
      gpu_advise_dir:
        description: The folder that advise writes to on the controller.
        type: str
        default: gpu-advice
      gpu_advise_days:
        description: How many days of history advise asks Slurm or Prometheus for.
        type: raw
        default: 30
      gpu_advise_jobs:
        description: A file of jobs on the controller, which advise reads in place of Slurm. It is saved sacct output, or a CSV.
        type: str
      gpu_advise_prometheus:
        description: The URL of a Prometheus of the site's own. The one that the playbook monitoring set up is found without it.
        type: str
      gpu_capacity_file:
        description: The inventory file that capacity writes on the controller.
        type: str
        default: gpu-capacity.yml
      gpu_metrics_fields:
        description: The fields that metrics samples, as for M(slicewise.gpu.dcgm_metrics_info).
        type: raw
      gpu_metrics_samples:
        description: How many samples metrics takes, as for that module.
        type: raw
      gpu_metrics_interval:
        description: The seconds between those samples, as for that module.
        type: raw
      gpu_metrics_file:
        description: The CSV file that metrics writes on the controller.
        type: str
        default: gpu-metrics.csv
      gpu_report_dir:
        description: The folder that report writes to on the controller.
        type: str
        default: gpu-report
