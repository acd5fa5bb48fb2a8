---
- name: Drain, change, sync, plan again and release
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'route', 'forward') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.name }}"

- name: After a failure revert, sync and release
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'route', 'back') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.name }}"

- name: Close the host's turn  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_turn:
    event: close
  register: _gpu_turn
