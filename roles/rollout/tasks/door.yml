---
# What the playbooks do for a fleet, for the hosts of a play that calls the role of the participant `_gpu_door`.
- name: Plan
  ansible.builtin.import_tasks: survey.yml

- name: Open the host's turn  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_turn:
    event: open
  register: _gpu_turn

- name: Take the turn
  ansible.builtin.include_tasks: turn.yml
  when: lookup('slicewise.gpu.rollout', 'needs_turn')

- name: Finish
  ansible.builtin.import_tasks: finish.yml
