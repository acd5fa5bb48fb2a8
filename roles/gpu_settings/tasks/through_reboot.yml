---
- name: Reboot, and keep the slices
  ansible.builtin.include_role:
    name: slicewise.gpu.mig
    tasks_from: reboot_as_it_is

- name: Apply the settings after the reboot
  ansible.builtin.import_tasks: apply.yml
