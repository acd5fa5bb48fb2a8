---
- name: Use the bare module, with no role to stop the services
  hosts: all
  gather_facts: false
  tasks:
    - name: Apply the layout
      slicewise.gpu.mig_layout:
        layout: "{{ mig_layout }}"
