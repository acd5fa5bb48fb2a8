---
- name: Start the test hosts
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Bring the lab up
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, up, "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"]
      changed_when: true
