---
requires_ansible: ">=2.16.0"
action_groups:
  mig:
    - compute_instance
    - dcgm_service
    - gpu_facts
    - gpu_instance
    - mig_layout
    - mig_mode
# A module may use another's action plugin. A `redirect` would also give it the other's module_defaults.
plugin_routing:
  modules:
    # These read through NVML.
    dcgm_group: {action_plugin: slicewise.gpu.gpu_facts}
    dcgm_info: {action_plugin: slicewise.gpu.gpu_facts}
    dcgm_metrics_info: {action_plugin: slicewise.gpu.gpu_facts}
    dcgm_refresh: {action_plugin: slicewise.gpu.gpu_facts}
    # These write through NVML.
    compute_instance: {action_plugin: slicewise.gpu.mig_layout}
    gpu_instance: {action_plugin: slicewise.gpu.mig_layout}
    gpu_restore: {action_plugin: slicewise.gpu.mig_layout}
    mig_mode: {action_plugin: slicewise.gpu.mig_layout}
    # These need no GPU.
    gpu_host_info: {action_plugin: slicewise.gpu.slurm_node}
    monitoring_targets: {action_plugin: slicewise.gpu.slurm_node}
    package_source: {action_plugin: slicewise.gpu.slurm_node}
    prometheus_use_info: {action_plugin: slicewise.gpu.slurm_node}
    slurm_gres_controller: {action_plugin: slicewise.gpu.slurm_node}
    slurm_gres_copy: {action_plugin: slicewise.gpu.slurm_node}
    slurm_jobs_info: {action_plugin: slicewise.gpu.slurm_node}
    slurm_queue_info: {action_plugin: slicewise.gpu.slurm_node}
