---
- name: Destroy the simulated hosts
  hosts: simulated
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Remove the host's folder
      ansible.builtin.file:
        path: "{{ simulator_host }}"
        state: absent
