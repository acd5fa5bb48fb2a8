---
- name: Reboot, and keep the slices
  ansible.builtin.include_role:
    name: slicewise.gpu.mig
    tasks_from: reboot_as_it_is
  vars:
    _mig_slices: "{{ _gpu_settings_applied.mig_layout }}"  # noqa: var-naming[no-role-prefix]

- name: Apply the settings after the reboot
  ansible.builtin.import_tasks: apply.yml
