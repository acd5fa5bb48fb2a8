---
- name: Stop after a failed batch
  ansible.builtin.meta: end_play
  when: lookup('slicewise.gpu.rollout', 'follows_failure')

- name: Open the host's turn  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_turn:
    event: open
  register: _gpu_turn

- name: Take the turn
  ansible.builtin.import_tasks: turn.yml
