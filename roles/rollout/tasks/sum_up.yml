---
- name: Save the previous layouts as an inventory  # noqa: run-once[task]
  ansible.builtin.copy:
    content: "{{ item | to_nice_yaml(indent=2) }}"
    dest: "{{ gpu_rollback_file | trim | expanduser | realpath }}"
    mode: "0644"
    backup: true
  loop: "{{ query('slicewise.gpu.rollout', 'rollback_file') }}"
  loop_control:
    label: "{{ gpu_rollback_file }}"
  run_once: true
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false

- name: Note on the host that a pass could not plan its change  # noqa: ignore-errors
  slicewise.gpu.gpu_history:
    outcome: failed
    reason: "{{ item }}"
  loop: "{{ query('slicewise.gpu.rollout', 'setback') }}"
  timeout: 600
  ignore_errors: true  # The host may be too broken for that.

- name: Finish
  ansible.builtin.import_tasks: finish.yml
