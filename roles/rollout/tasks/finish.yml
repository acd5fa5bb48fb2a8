---
- name: Let the schedulers share the final state
  ansible.builtin.include_tasks: step.yml
  loop: "{{ query('slicewise.gpu.rollout', 'route', 'closing') }}"
  loop_control:
    loop_var: _rollout_step
    label: "{{ _rollout_step.name }}"

- name: Restore the services that a killed run left stopped on a host that got no turn
  slicewise.gpu.dcgm_service:
    state: restored
  when: lookup('slicewise.gpu.rollout', 'owes_services')

- name: Fail a host that is short of its layout
  slicewise.gpu.rollout_turn:
    event: judge
