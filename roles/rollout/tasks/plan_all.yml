---
# Imported, since an include costs as much as planning a host.
- name: Plan the participant that every host has  # noqa: ignore-errors
  ansible.builtin.import_role:
    name: "{{ lookup('slicewise.gpu.rollout', 'first_role') }}"
    tasks_from: plan
  ignore_errors: true  # A host whose plan is missing counts as broken.

# Skipping a task costs a process for each host, and this costs none.
- name: End here on the hosts that have no other
  ansible.builtin.meta: end_host
  when: _rollout_ends_play is defined and not lookup('slicewise.gpu.rollout', 'has_other_participants')

- name: Plan the other participants
  ansible.builtin.include_tasks: plan_others.yml
  when: lookup('slicewise.gpu.rollout', 'has_other_participants')
