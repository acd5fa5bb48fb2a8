---
- name: Choose the host's participants  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_progress:
    event: begin
  register: _gpu_progress

- name: Plan them
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'plan') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"
