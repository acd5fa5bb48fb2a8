---
- name: Wait for the driver
  slicewise.gpu.gpu_restore:
    state: awaited
    timeout: "{{ mig_reboot_timeout | default(1800) }}"
  timeout: 0
  vars:
    _gpu_waits_for: the driver

- name: Stop the services again
  ansible.builtin.import_tasks: stop_services.yml

- name: Put back the slices and the settings
  ansible.builtin.import_tasks: restore_gpus.yml
