---
- name: Judge by the simulator
  hosts: simulated
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Read the layouts and the journal
      ansible.builtin.command:
        argv: "{{ gpusim + [item] }}"
        chdir: "{{ simulator_source }}"
      loop: [layouts, journal]
      register: answers
      changed_when: false

    - name: Expect the layouts, reached in both runs together with no write wasted or refused
      vars:
        journal: "{{ answers.results[1].stdout | from_json }}"
      ansible.builtin.assert:
        that:
          - answers.results[0].stdout | from_json == expected_layouts
          - journal | length == expected_writes
          - journal | selectattr('refused') | length == 0
