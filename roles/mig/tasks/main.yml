---
- name: Take the host through the steps of a roll-out  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: entry
  vars:
    _gpu_entry: mig
