---
- name: Throw the simulated hosts away
  hosts: simulated
  gather_facts: false
  tasks:
    - name: Delete what gpusim made
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      ansible.builtin.file:
        path: "{{ simulator_host }}"
        state: absent
