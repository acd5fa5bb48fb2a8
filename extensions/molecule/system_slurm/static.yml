---
- name: List the device files, with the role on its own
  hosts: gpu_nodes
  gather_facts: false
  serial: 1
  roles:
    - role: slicewise.gpu.slurm_gres
      slurm_gres_mode: static
      slurm_gres_cores: true
      slurm_gres_links: true
      slurm_gres_types: {2g.20gb: medium}
