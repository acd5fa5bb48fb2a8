---
- name: Refresh without the rollout
  hosts: gpu1
  gather_facts: false
  tasks:
    - name: Follow the slices
      slicewise.gpu.dcgm_refresh:
