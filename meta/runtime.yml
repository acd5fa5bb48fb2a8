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
