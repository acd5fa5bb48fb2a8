---
- name: Ask the simulator what the role did
  hosts: simulated
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Read the slices of both cards
      ansible.builtin.command:
        argv: "{{ gpusim + ['layouts'] }}"
      register: layouts
      changed_when: false

    - name: Expect four slices on each, and the job's slice where it was
      vars:
        found: "{{ layouts.stdout | from_json }}"
      ansible.builtin.assert:
        that:
          - found[0] == ['3g.40gb@0', '1g.10gb@4', '1g.10gb@5', '1g.10gb@6']
          - found[1] | length == 4
