---
- name: Save the previous layouts as an inventory  # noqa: run-once[task]
  ansible.builtin.copy:
    content: "{{ item | to_nice_yaml(indent=2) }}"
    dest: "{{ gpu_rollback_file | trim | expanduser | realpath }}"
    mode: "0644"
    backup: true
  loop: "{{ query('slicewise.gpu.rollout', 'rollback') }}"
  loop_control:
    label: "{{ gpu_rollback_file }}"
  run_once: true
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false

- name: Finish
  ansible.builtin.import_tasks: finish.yml
