---
- name: Run the role monitoring alone
  hosts: server
  gather_facts: false
  roles:
    - slicewise.gpu.monitoring
