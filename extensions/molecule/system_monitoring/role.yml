---
- name: Run the role alone
  hosts: gpu1
  gather_facts: false
  roles:
    - slicewise.gpu.dcgm
