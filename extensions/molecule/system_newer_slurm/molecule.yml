---
# The one scenario that always has the newer Slurm. cpu1 is also Slurm's controller.
platforms:
  - &node
    name: cpu1
    newer_slurm: true
    enable: [munge]
  - &gpu_node
    <<: *node
    name: gpu1
    gpus: [a100-80gb]
  - <<: *gpu_node
    name: gpu2
scenario:
  test_sequence: [create, verify, destroy]
