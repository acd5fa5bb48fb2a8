---
# Ansible finishes one wave's tasks before it begins the next, so no host's services wait for the whole batch.
- name: Change the layout in waves
  ansible.builtin.include_role:
    name: slicewise.gpu.{{ 'mig_teardown' if _gpu_step.layouts == 'whole' and not _gpu_step.going_back else 'mig' }}
    tasks_from: layout
  loop: ["{{ _gpu_step.wave }}"]
  loop_control:
    loop_var: _mig_wave

- name: Ask for the reboot that a mode needs  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: ask_for_reboot
  vars:
    _gpu_reboot: {cause: "{{ _mig_applied.msg }}"}
  when: _mig_applied.reboot_required | default(false) and not ansible_check_mode
