---
- name: Run the role
  hosts: simulated
  gather_facts: false
  tasks:
    - name: Include the role that this scenario lies in
      ansible.builtin.include_role:
        name: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
