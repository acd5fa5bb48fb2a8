---
- name: Check the permission
  ansible.builtin.import_role:
    name: slicewise.gpu.mig
    tasks_from: refuse_reboot
  vars:
    _mig_reboot_cause: "{{ _mig_teardown_mode.msg }}"

- name: Reboot
  ansible.builtin.import_role:
    name: slicewise.gpu.mig
    tasks_from: reboot

- name: Confirm that MIG is off
  slicewise.gpu.mig_layout:
    layout: all-disabled
    services: "{{ mig_services | default(omit) }}"
