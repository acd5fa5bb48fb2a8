---
- name: Let the schedulers share the final state
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'steps', 'share') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.title }}"

- name: Restore the services that a killed run left stopped on a host that was not changed
  slicewise.gpu.dcgm_service:
    state: restored
  when: lookup('slicewise.gpu.rollout', 'left_services_stopped')

- name: Fail a host that is short of its layout
  slicewise.gpu.rollout_progress:
    event: fail_if_unconverged
