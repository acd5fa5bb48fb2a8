---
- name: Prepare what the lab cannot download
  hosts: server:amd1
  gather_facts: false
  vars:
    ansible_python_interpreter: /usr/bin/python3
    stand_ins: "{{ lab_repository_url }}/cuda/debian13/x86_64"
  tasks:
    - name: Make the images
      ansible.builtin.command: make-images {{ stand_ins }}
      changed_when: true
      when: inventory_hostname == 'server'

    - name: Simulate AMD GPUs and their exporter
      ansible.builtin.apt:
        deb: "{{ stand_ins }}/amd-stand-in_1_all.deb"
      when: inventory_hostname == 'amd1'

- name: Give the server's slices the names of its layout
  hosts: server
  gather_facts: false
  tasks:
    - name: Name the slices
      slicewise.gpu.mig_layout:
        layout: "{{ mig_layout }}"
