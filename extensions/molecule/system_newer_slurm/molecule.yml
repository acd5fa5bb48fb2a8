---
# The one scenario that always has the newer Slurm. cpu1 is also Slurm's controller.
platforms:
  - {name: cpu1, newer_slurm: true, enable: [munge]}
  - {name: gpu1, newer_slurm: true, enable: [munge], gpus: [a100-80gb]}
  - {name: gpu2, newer_slurm: true, enable: [munge], gpus: [a100-80gb]}
scenario:
  test_sequence: [create, verify, destroy]
