---
# What the playbooks do for a fleet, for the hosts of a play that calls the role of the participant `_gpu_entry`.
- name: Plan
  ansible.builtin.import_tasks: plan_others.yml

- name: Open the host's change  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_progress:
    event: open
  register: _gpu_progress

- name: Change the host
  ansible.builtin.include_tasks: change.yml
  when: lookup('slicewise.gpu.rollout', 'needs_steps')

- name: Finish
  ansible.builtin.import_tasks: finish.yml
