---
# Ansible finishes one wave's tasks before it begins the next, so no host's services wait for the whole batch.
- name: Change the layout in waves
  ansible.builtin.include_role:
    name: "{{ 'slicewise.gpu.mig_teardown' if _gpu_teardown | default(false) and not _gpu_step.going_back else 'slicewise.gpu.mig' }}"
    tasks_from: layout
  loop: ["{{ _gpu_step.wave }}"]
  loop_control:
    loop_var: _mig_wave

- name: Reach the mode through a reboot
  ansible.builtin.include_tasks: through_reboot.yml
  when: _mig_applied.reboot_required | default(false) and not ansible_check_mode
