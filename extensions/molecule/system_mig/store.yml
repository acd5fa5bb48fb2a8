---
- name: Give the hosts a boot unit for the layout that they have
  hosts: all
  gather_facts: false
  tasks:
    - name: Store the layout
      slicewise.gpu.mig_boot:
        layout: all-enabled
