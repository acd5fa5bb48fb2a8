---
- name: Remove the test hosts
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Bring the lab down
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, down, "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"]
      changed_when: true
