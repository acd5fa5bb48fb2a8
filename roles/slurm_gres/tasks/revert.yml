---
# The devices are about to change, and slurmd would answer the controller with those that it found at its start.
- name: Stop slurmd
  slicewise.gpu.slurm_gres_host:
    state: stopped
