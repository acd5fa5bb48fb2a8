---
- name: Read the GPUs back, and note that the host has had the maintenance
  slicewise.gpu.gpu_maintenance:
    state: confirmed
