---
- name: Drain and change
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'change') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"

- name: Reboot, if a change has asked for that
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'reboot') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"

- name: Sync, verify and release
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'finish') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"

- name: Go back after a failure
  ansible.builtin.include_tasks: undo.yml
  when: lookup('slicewise.gpu.rollout', 'has_failed')

- name: Close the host's change  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_progress:
    event: close
  register: _gpu_progress
