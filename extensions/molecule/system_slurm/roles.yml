---
- name: Use the two roles in a play of the site's own
  hosts: gpu_nodes
  gather_facts: false
  roles: [slicewise.gpu.mig, slicewise.gpu.slurm_gres]
