---
- name: Create the simulated hosts
  hosts: simulated
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Set up the GPUs
      ansible.builtin.command:
        argv: "{{ gpusim + item }}"
        chdir: "{{ simulator_source }}"
      loop: "{{ [['create'] + cards + ['library=../../.build/sim']] + set_up }}"
      changed_when: true
