---
# The steps around a reboot stop the services and put the GPUs back, with or without the reboot itself.
- name: Ask for the steps around a reboot  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: ask_for_reboot
  vars:
    _gpu_reboot: {needed: "{{ gpu_maintenance_reboot | default(false, true) }}"}
  when: _gpu_step.plan.writes and not ansible_check_mode

- name: Restore the services, if a run was killed after the tasks
  slicewise.gpu.dcgm_service:
    state: restored
  when: not _gpu_step.plan.writes
