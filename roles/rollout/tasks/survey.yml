---
- name: Choose the host's participants  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_turn:
    event: begin
  register: _gpu_turn

- name: Plan them
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'route', 'survey') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.name }}"
