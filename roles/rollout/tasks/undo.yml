---
- name: Revert
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'revert') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"

- name: Reboot, if a revert has asked for that
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'reboot back') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"

- name: Sync and release
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'finish back') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"
