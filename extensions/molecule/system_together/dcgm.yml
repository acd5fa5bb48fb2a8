---
- name: Install DCGM and its exporter, which apply only keeps up
  hosts: node1
  gather_facts: false
  roles:
    - slicewise.gpu.dcgm
