---
- name: Use the role alone
  hosts: all
  gather_facts: false
  roles:
    - slicewise.gpu.container_runtime
