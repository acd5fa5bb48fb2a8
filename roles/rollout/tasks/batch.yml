---
- name: Stop after a failed batch
  ansible.builtin.meta: end_play
  when: lookup('slicewise.gpu.rollout', 'follows_failure')

- name: Open the host's change  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_progress:
    event: open
  register: _gpu_progress

- name: Change the host
  ansible.builtin.import_tasks: change.yml
