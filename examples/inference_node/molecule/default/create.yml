---
- name: Create the simulated hosts
  hosts: simulated
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Put in the cards, and start a job on a slice of the first
      ansible.builtin.command:
        argv: "{{ gpusim + item }}"
      loop:
        - "{{ ['create'] + cards }}"
        - [install-systemd]
        - [seed, "0", 2g@0, 1g@5]
        - [start-job, "0", start=5]
      changed_when: true
